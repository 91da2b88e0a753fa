package redis

import (
	"context"
	"fmt"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"extauthz/internal/symptom"
)

const (
	evictionCheckInterval = time.Minute
	evictionRetryInterval = 5 * time.Second
)

// watchEviction reports servers that would drop counts when they are full. A
// server that does not permit INFO goes unreported.
func (s *Store) watchEviction(ctx context.Context) {
	for {
		pause := evictionCheckInterval
		err := s.forEachPrimary(ctx, s.reportIfEvicting)
		if err != nil && !goredis.IsPermissionError(err) {
			pause = evictionRetryInterval
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

func (s *Store) forEachPrimary(ctx context.Context, do func(context.Context, *goredis.Client) error) error {
	if server, single := s.client.(*goredis.Client); single {
		return do(ctx, server)
	}
	return s.cluster.client.ForEachMaster(ctx, do)
}

func (s *Store) reportIfEvicting(ctx context.Context, server *goredis.Client) error {
	info, err := server.Info(ctx, "memory").Result()
	if err != nil {
		return err
	}
	hasMemoryLimit := !strings.Contains(info, "\nmaxmemory:0\r")
	evicts := strings.Contains(info, "maxmemory_policy:") && !strings.Contains(info, "maxmemory_policy:noeviction")
	if hasMemoryLimit && evicts {
		s.symptoms.Report(symptom.StoreEvicts, fmt.Sprint(server))
	}
	return nil
}
