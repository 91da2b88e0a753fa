package throttle

import "time"

// Micros is a length of time in microseconds, or a moment as the microseconds
// since 1970. That is the finest unit that Redis's Lua holds exactly.
type Micros int64

// Now returns this machine's time.
func Now() Micros { return Micros(time.Now().UnixMicro()) }

// Seconds rounds up to whole seconds.
func (m Micros) Seconds() int64 { return int64((m + 999_999) / 1e6) }
