package policyfile

import (
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/gaissmai/bart"
)

const maxProxies = 32

// setTrustedProxies reads trusted_proxies, which is none, a number of proxies,
// or a list of address ranges.
func (c compiler) setTrustedProxies(list []text) {
	proxies := &c.policy.Proxies
	proxies.ThisHost = localAddresses()

	items := splitCommas(list)
	if len(items) == 0 {
		return
	}
	if len(items) == 1 {
		if strings.EqualFold(items[0].Value, "none") {
			return
		}
		if _, err := strconv.Atoi(items[0].Value); err == nil {
			proxies.Count = c.parseInt(items[0], "trusted_proxies", 0, maxProxies)
			return
		}
	}

	proxies.Ranges = new(bart.Lite)
	for _, item := range items {
		prefix, ok := c.parseAddressRange(item)
		if !ok {
			continue
		}
		if prefix.Bits() == 0 {
			c.fail(item.position, "trusting every address lets each client choose its own; "+
				"list your proxies' ranges, or write how many there are")
			continue
		}
		proxies.Ranges.Insert(prefix)
	}
}

// localAddresses returns the addresses of this machine's network interfaces.
func localAddresses() []netip.Addr {
	// The error is not fatal. Without this list, only a private address is recognised as Envoy's host.
	interfaceAddresses, _ := net.InterfaceAddrs()
	var addresses []netip.Addr
	for _, address := range interfaceAddresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			addresses = append(addresses, prefix.Addr())
		}
	}
	return addresses
}
