package redis

import (
	_ "embed"
	"os"
	"strconv"

	goredis "github.com/redis/go-redis/v9"

	"extauthz/internal/throttle"
)

//go:embed decide.lua
var decideTemplate string

var (
	decideSource = os.Expand(decideTemplate, scriptConstant)
	decideHash   = goredis.NewScript(decideSource).Hash()
)

// scriptConstant spells a constant of the script. This way each number is
// written once. It is also faster, since Lua would allocate a named constant on every run.
func scriptConstant(name string) string {
	switch name {
	case "ENTRY":
		return "'>I7I5'" // a window's entry: 7 bytes of time and 5 of total
	case "DOUBLES":
		return "'>ddd'"
	}
	number, known := scriptNumbers[name]
	if !known {
		panic("decide.lua uses the unknown constant " + name)
	}
	return strconv.FormatInt(number, 10)
}

var scriptNumbers = map[string]int64{
	"TAKE":      int64(throttle.Take),
	"PEEK":      int64(throttle.Peek),
	"GIVE_BACK": int64(throttle.GiveBack),
	"RESET":     int64(throttle.Reset),

	"WINDOW":    int64(throttle.Window),
	"ALLOWANCE": int64(throttle.Allowance),
	"CALENDAR":  int64(throttle.Calendar),

	"DONE":              statusDone,
	"FITS":              statusFits,
	"NO_ROOM":           statusNoRoom,
	"BAD_RECORD":        statusBadRecord,
	"UNKNOWN_OPERATION": statusUnknownOp,

	"CHARGE_SIZE": chargeSize,
	"NEVER":       -1,      // as a wait
	"WRAP":        1 << 40, // where a window's total wraps around
}
