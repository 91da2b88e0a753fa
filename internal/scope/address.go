package scope

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/gaissmai/bart"
)

// localPeer is the address of every peer that has no IP address, such as one on a Unix socket.
const localPeer = "local"

// Proxies says which proxies in front of Envoy are believed. The zero value believes none.
type Proxies struct {
	// Count is how many proxies stand in front. It is 0 if Ranges is set.
	Count int
	// Ranges holds the proxies' addresses.
	Ranges *bart.Lite
	// ThisHost holds the server's own addresses, which are often Envoy's too.
	ThisHost []netip.Addr
}

// Trusted reports whether any proxy is believed.
func (p Proxies) Trusted() bool { return p.Count > 0 || p.Ranges != nil }

// client returns the caller's address, and reports whether the peer is believed
// as a proxy. It reads x-forwarded-for from the right, and only as far as proxies
// are believed. The client writes the rest.
func (p Proxies) client(req Request, peer netip.Addr) (client netip.Addr, believed bool) {
	if p.Count > 0 {
		return p.clientByCount(p.hops(req, peer), peer), true
	}
	if p.Ranges != nil && (!peer.IsValid() || p.Ranges.Contains(peer)) {
		return p.clientByRanges(p.hops(req, peer), peer), true
	}
	return peer, false
}

func (p Proxies) clientByCount(hops string, peer netip.Addr) netip.Addr {
	var client netip.Addr
	for range p.Count {
		hops, client = cutLast(hops)
		if !client.IsValid() {
			return peer
		}
	}
	return client
}

func (p Proxies) clientByRanges(hops string, peer netip.Addr) netip.Addr {
	client := peer
	for {
		rest, hop := cutLast(hops)
		if !hop.IsValid() {
			return client
		}
		if !p.Ranges.Contains(hop) {
			return hop
		}
		hops = rest
		client = hop
	}
}

// hops returns x-forwarded-for without the entry that Envoy itself appended.
//
// That entry is the peer. For a peer at 127.0.0.1 or ::1, it is the address of
// Envoy's host instead. Not every Envoy appends one, so the last entry is
// dropped only if it could be that host's. Any other is a client's address, and
// the client wrote what stands before it.
func (p Proxies) hops(req Request, peer netip.Addr) string {
	list, _ := req.Header("x-forwarded-for")
	if list == "" {
		return ""
	}
	rest, last := cutLast(list)
	if last.IsValid() && last == peer {
		return rest
	}
	isLocalhost := peer == netip.AddrFrom4([4]byte{127, 0, 0, 1}) || peer == netip.IPv6Loopback()
	mayBeEnvoysHost := slices.Contains(p.ThisHost, last) || rest != "" && last.IsPrivate()
	if isLocalhost && mayBeEnvoysHost {
		return rest
	}
	return list
}

// sharedAddresses is the range of carrier-grade NAT. Clusters use it for pods and nodes too.
var sharedAddresses = netip.MustParsePrefix("100.64.0.0/10")

// looksForwarded reports whether a peer that is not believed seems to be a
// proxy. A public peer never does, since any client can send x-forwarded-for.
func (p Proxies) looksForwarded(req Request, peer netip.Addr) bool {
	nearby := !peer.IsValid() || peer.IsPrivate() || peer.IsLoopback() || peer.IsLinkLocalUnicast() || sharedAddresses.Contains(peer)
	if !nearby || p.hops(req, peer) == "" {
		return false
	}
	if list, _ := req.Header("x-forwarded-for"); strings.Contains(list, ",") {
		return true
	}
	// A lone entry may be the address of Envoy's host. An Envoy that appends
	// one also names the peer in this header.
	external, _ := req.Header("x-envoy-external-address")
	return external != peer.String()
}

// cutLast takes the last entry off an x-forwarded-for list. The address is not
// valid if that entry is none.
func cutLast(list string) (rest string, last netip.Addr) {
	comma := strings.LastIndexByte(list, ',')
	last, _ = parseAddress(list[comma+1:])
	return list[:max(comma, 0)], last
}

// parseAddress reads an address with or without a port. The result has no zone,
// and is IPv4 where it can be.
func parseAddress(text string) (netip.Addr, bool) {
	text = strings.TrimSpace(text)
	address, err := netip.ParseAddr(text)
	if err != nil {
		withPort, _ := netip.ParseAddrPort(text)
		address = withPort.Addr()
	}
	if !address.IsValid() {
		address, _ = netip.ParseAddr(strings.Trim(text, "[]"))
	}
	return address.Unmap().WithZone(""), address.IsValid()
}

// ParseRange reads an address, or a range such as 192.0.2.0/24.
func ParseRange(text string) (netip.Prefix, error) {
	if address, ok := parseAddress(text); ok {
		return netip.PrefixFrom(address, address.BitLen()), nil
	}
	prefix, err := netip.ParsePrefix(text)
	if err == nil && prefix.Addr().Is4In6() && prefix.Bits() >= 96 {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
	}
	return prefix.Masked(), err
}

// addressText returns the name that an address is counted under. For IPv6 that
// is its prefix, since one customer holds a whole prefix.
func (p *Policy) addressText(address netip.Addr) string {
	switch {
	case !address.IsValid():
		return localPeer
	case address.Is6() && p.IPv6Prefix < 128:
		return netip.PrefixFrom(address, p.IPv6Prefix).Masked().String()
	}
	return address.String()
}
