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

// script is one variant of decide.lua.
type script struct{ source, hash string }

var (
	// With this first line, Redis refuses the whole script when it is out of memory, or is a replica.
	decide = newScript("#!lua\n")
	// This variant is for calls that add to no count, so that an operator can use a Redis that is full.
	decideEvenIfFull = newScript(evenIfFull)
)

// evenIfFull is the first line of a script that runs when Redis is out of memory.
const evenIfFull = "#!lua flags=allow-oom\n"

func newScript(firstLine string) script {
	source := firstLine + os.Expand(decideTemplate, scriptConstant)
	return script{source: source, hash: goredis.NewScript(source).Hash()}
}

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
	"TAKE":       int64(throttle.Take),
	"PEEK":       int64(throttle.Peek),
	"GIVE_BACK":  int64(throttle.GiveBack),
	"RESET":      int64(throttle.Reset),
	"WRITE_BACK": int64(throttle.WriteBack),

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
