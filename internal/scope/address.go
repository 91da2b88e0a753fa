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
	Count  int        // so many stand in front,
	Ranges *bart.Lite // or those at these addresses do
	// ThisHost has the server's own addresses, which are often Envoy's too.
	ThisHost []netip.Addr
}

// Trusted reports whether any proxy is believed.
func (p Proxies) Trusted() bool { return p.Count > 0 || p.Ranges != nil }

// parseAddress takes an address with or without a port. The result has no
// zone, and is IPv4 where it can be.
func parseAddress(text string) (netip.Addr, bool) {
	text = strings.TrimSpace(text)
	address, err := netip.ParseAddr(text)
	if err != nil {
		withPort, _ := netip.ParseAddrPort(text)
		if address = withPort.Addr(); !address.IsValid() {
			address, _ = netip.ParseAddr(strings.Trim(text, "[]"))
		}
	}
	return address.Unmap().WithZone(""), address.IsValid()
}

// cutLast takes the last entry off an x-forwarded-for list.
func cutLast(list string) (rest string, last netip.Addr, ok bool) {
	comma := strings.LastIndexByte(list, ',')
	last, ok = parseAddress(list[comma+1:])
	return list[:max(comma, 0)], last, ok
}

// hops returns x-forwarded-for without the entry that Envoy itself appended.
// That is the peer, or for a peer at 127.0.0.1 or ::1 the address of Envoy's
// host. Not every Envoy appends one, so only an address that could be its
// host's is dropped: any other is a client's, who wrote what stands before it.
func (p Proxies) hops(req Request, peer netip.Addr) string {
	list, _ := req.Header("x-forwarded-for")
	if list == "" {
		return ""
	}
	rest, last, ok := cutLast(list)
	localhost := peer == netip.AddrFrom4([4]byte{127, 0, 0, 1}) || peer == netip.IPv6Loopback()
	if ok && last == peer || localhost && (slices.Contains(p.ThisHost, last) || rest != "" && last.IsPrivate()) {
		return rest
	}
	return list
}

// client returns the caller's address. It reads x-forwarded-for from the right,
// and only as far as proxies are believed, since a client writes the rest.
// ignored reports a list that probably should have been believed.
func (p Proxies) client(req Request, peer netip.Addr) (client netip.Addr, ignored bool) {
	isIP := peer.IsValid()
	switch {
	case p.Count > 0:
		list := p.hops(req, peer)
		for range p.Count {
			var ok bool
			if list, client, ok = cutLast(list); !ok {
				return peer, false
			}
		}
		return client, false
	case p.Ranges != nil && (!isIP || p.Ranges.Contains(peer)):
		client = peer
		for list := p.hops(req, peer); ; {
			rest, hop, ok := cutLast(list)
			if !ok {
				return client, false
			}
			if list, client = rest, hop; !p.Ranges.Contains(hop) {
				return client, false
			}
		}
	}
	return peer, p.looksForwarded(req, peer, isIP)
}

// sharedAddresses is the range of carrier-grade NAT, which clusters use for pods and nodes too.
var sharedAddresses = netip.MustParsePrefix("100.64.0.0/10")

// looksForwarded reports whether an untrusted peer seems to be a proxy. A
// public peer never does, since any client can send x-forwarded-for.
func (p Proxies) looksForwarded(req Request, peer netip.Addr, isIP bool) bool {
	nearby := !isIP || peer.IsPrivate() || peer.IsLoopback() || peer.IsLinkLocalUnicast() || sharedAddresses.Contains(peer)
	if !nearby {
		return false
	}
	hops := p.hops(req, peer)
	if hops == "" {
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

// addressText is the name that an address is counted under: for IPv6 its
// prefix, since one customer holds a whole one.
func (p *Policy) addressText(address netip.Addr) string {
	switch {
	case !address.IsValid():
		return localPeer
	case address.Is6() && p.IPv6Prefix < 128:
		return netip.PrefixFrom(address, p.IPv6Prefix).Masked().String()
	}
	return address.String()
}
