package load

import (
	"context"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/sync/errgroup"
)

// Cancel opens so many connections to a loopback address. On each it starts so
// many calls, cancels each at once, and reads until the server has seen them all.
func Cancel(ctx context.Context, addr string, call Call, conns, each int) error {
	plan := Plan{Addr: addr, Call: call, For: time.Minute, Timeout: time.Minute}
	if err := plan.complete(); err != nil {
		return err
	}
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	var group errgroup.Group
	for range conns {
		c, err := dial(ctx, &schedule{Plan: plan})
		if err != nil {
			return err
		}
		group.Go(func() error { return c.startAndCancel(each) })
	}
	return group.Wait()
}

func (c *conn) startAndCancel(calls int) error {
	for range calls {
		c.sendingID = c.nextID
		c.nextID += 2
		c.sendHeaders(c.headers.fill(0))
		_ = c.framer.WriteRSTStream(c.sendingID, http2.ErrCodeCancel)
	}
	_ = c.framer.WritePing(false, [8]byte{})
	if err := c.out.Flush(); err != nil {
		return err
	}
	for {
		frame, err := c.framer.ReadFrame()
		if _, isPing := frame.(*http2.PingFrame); isPing || err != nil {
			return nil //nolint:nilerr // a server may well hang up on such a client
		}
	}
}
