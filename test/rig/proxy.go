package rig

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Proxy passes TCP connections on to a server, and breaks them when told to.
type Proxy struct {
	Addr string

	target atomic.Pointer[string]
	doomed atomic.Pointer[string]
	held   atomic.Pointer[hold]
	delay  atomic.Int64 // each way
	open   sync.Map     // of net.Conn
}

// Proxy starts a Proxy. It has no server until Point.
func (r *Rig) Proxy() *Proxy {
	r.Helper()
	p := &Proxy{Addr: r.Addr()}
	p.Point("")
	p.DropRepliesTo("")
	listener, err := net.Listen("tcp", p.Addr)
	r.Must(err)
	r.Cleanup(func() {
		listener.Close()
		p.Cut()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.pass(client)
		}
	}()
	return p
}

// Point sends new connections to addr. Open ones stay where they are.
func (p *Proxy) Point(addr string) { p.target.Store(&addr) }

// Cut closes every open connection.
func (p *Proxy) Cut() {
	for key := range p.open.Range {
		if conn, ok := key.(net.Conn); ok {
			conn.Close()
		}
	}
}

// DropRepliesTo lets each request that has text in it reach the server, and
// closes the connection in place of the reply. An empty text ends that.
func (p *Proxy) DropRepliesTo(text string) { p.doomed.Store(&text) }

// SetDistance adds so much to each round trip.
func (p *Proxy) SetDistance(roundTrip time.Duration) { p.delay.Store(int64(roundTrip / 2)) }

// hold is a freeze that begins at the first request with some text in it.
type hold struct {
	text     string
	once     sync.Once
	begun    chan struct{}
	released chan struct{}
}

// FreezeAt holds back the next request that has text in it, and every request after it, until release.
func (p *Proxy) FreezeAt(text string) (begun <-chan struct{}, release func()) {
	h := &hold{text: text, begun: make(chan struct{}), released: make(chan struct{})}
	p.held.Store(h)
	return h.begun, sync.OnceFunc(func() { close(h.released) })
}

func (h *hold) wait(request []byte) {
	if bytes.Contains(request, []byte(h.text)) {
		h.once.Do(func() { close(h.begun) })
	}
	select {
	case <-h.begun:
		<-h.released
	default:
	}
}

func (p *Proxy) pass(client net.Conn) {
	p.open.Store(client, true)
	defer p.open.Delete(client)
	defer client.Close()
	server, err := net.Dial("tcp", *p.target.Load())
	if err != nil {
		return
	}
	var dropNext atomic.Bool
	go p.relay(client, server, func(request []byte) bool {
		if h := p.held.Load(); h != nil {
			h.wait(request)
		}
		if text := *p.doomed.Load(); text != "" && bytes.Contains(request, []byte(text)) {
			dropNext.Store(true)
		}
		return true
	})
	p.relay(server, client, func([]byte) bool { return !dropNext.Load() })
}

// piece is some bytes on their way.
type piece struct {
	bytes []byte
	due   time.Time
}

// relay copies while each piece is approved, and then closes the far end.
func (p *Proxy) relay(from, to net.Conn, approve func([]byte) bool) {
	pieces := make(chan piece, 1024)
	delivered := make(chan struct{})
	go func() {
		defer close(delivered)
		defer to.Close()
		for next := range pieces {
			time.Sleep(time.Until(next.due))
			if _, err := to.Write(next.bytes); err != nil {
				from.Close()
			}
		}
	}()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if err != nil || !approve(buffer[:n]) {
			break
		}
		pieces <- piece{bytes.Clone(buffer[:n]), time.Now().Add(time.Duration(p.delay.Load()))}
	}
	close(pieces)
	<-delivered
}
