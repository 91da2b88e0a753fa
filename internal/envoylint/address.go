package envoylint

import "net/netip"

// checkAddress checks that each client is counted by its own address, and cannot choose it.
func (c *checker) checkAddress(m *manager, f *filter) {
	if !c.policy.Proxies.Trusted() {
		hops := m.find(func(n node) bool { return n.at("xff_num_trusted_hops").number() > 0 })
		if len(hops) > 0 {
			c.warn(hops[0], "Envoy expects a proxy in front, but the policy trusts none, so all its clients share one count; if it is a layer 7 proxy, set trusted_proxies in the policy")
		}
		return
	}
	c.checkSent(f, "x-forwarded-for", "trusted_proxies")
	if m.listener.at("listener_filters").mentions("proxy_protocol") && c.policy.Proxies.Count > 0 {
		c.warn(m.node, "the PROXY protocol already gives the client's address, and trusted_proxies then lets a client choose another; remove trusted_proxies, or list the ranges of a layer 7 proxy further out")
	}
	address, _ := netip.ParseAddr(m.listener.at("address", "socket_address", "address").text())
	setting := m.at("use_remote_address")
	if !setting.isTrue() && (address.IsLoopback() || !setting.present()) {
		c.warn(m.node, "behind a proxy at 127.0.0.1, a client at a private address can choose its own; set use_remote_address: true")
	}
}
