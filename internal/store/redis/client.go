package redis

import (
	"context"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"go.uber.org/zap"
)

// newClient returns a client that waits at most timeout for each dial, read and write.
func (c Config) newClient(timeout time.Duration) goredis.UniversalClient {
	c.options.ReadTimeout = timeout
	c.options.WriteTimeout = timeout
	c.options.Dialer = goredis.NewDialer(&goredis.Options{DialTimeout: timeout, TLSConfig: c.options.TLSConfig})
	// DialTimeout also covers asking a Sentinel for the primary. go-redis gives up on
	// a silent Sentinel only if the wait for it ends first, so DialTimeout is a little longer.
	c.options.DialTimeout = timeout * 5 / 4
	return goredis.NewUniversalClient(c.options)
}

// LogTo sends go-redis's own messages to log, for the whole process. They are
// logged at debug level, because they repeat what the store's monitor reports once.
func LogTo(log *zap.Logger) { goredis.SetLogger(debugLog{log.Sugar()}) }

type debugLog struct{ log *zap.SugaredLogger }

func (d debugLog) Printf(_ context.Context, format string, args ...any) {
	d.log.Debugf(format, args...)
}
