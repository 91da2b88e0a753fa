package scope

import (
	"encoding/hex"
	"path"
	"regexp"
	"slices"
	"strings"
)

// PathParameters says where a request's path may have a ";" parameter.
type PathParameters string

// The choices of path_parameters.
const (
	// InLastSegment is the default. Envoy's router ignores all that follows
	// the first ";", so it routes /;x/upload as /, while Tomcat serves /upload.
	InLastSegment PathParameters = "last"
	// Anywhere is safe if only the policy's routes name scopes.
	Anywhere PathParameters = "anywhere"
	// Nowhere is safe with any router.
	Nowhere PathParameters = "refuse"
)

// refusal says why a path is refused, or returns "" if it is not.
func (allowed PathParameters) refusal(path string) string {
	before, after, found := strings.Cut(path, ";")
	if !found || allowed == Anywhere {
		return ""
	}
	if allowed == Nowhere {
		return "The path has a ; parameter. Remove it, or write ; as %3B."
	}
	after = decodeSeparators(decodePath(after))
	if strings.Contains(strings.TrimRight(after, "/"), "/") {
		return "The path has a ; parameter before its last segment. Remove it, or write ; as %3B."
	}
	before = decodeSeparators(decodePath(before))
	if strings.HasSuffix(before, "/..") || strings.HasSuffix(before, "/.") {
		return "The path has a ; parameter on a dot segment. Remove it."
	}
	return ""
}

// withoutQuery returns the path of a request's target.
func withoutQuery(target string) string {
	if end := strings.IndexAny(target, "?#"); end >= 0 {
		return target[:end]
	}
	return target
}

// maxReadings bounds the work that one path can cause. Ordinary paths have one or two.
const maxReadings = 8

// rewrites are the things that some servers do to a path and others do not,
// in the order in which they happen. Parameters may be dropped before or after
// separators are decoded.
var rewrites = []func(string) string{dropParameters, decodeSeparators, dropParameters, mergeSlashes, path.Clean}

// appendReadings appends each way that a server may read a path, the literal
// one first. It returns false if there are more than maxReadings.
func appendReadings(readings []string, path string) ([]string, bool) {
	literal := trimTrailingSlashes(decodePath(path))
	readings = append(readings, literal)
	if isPlain(literal) {
		return readings, true
	}
	for _, rewrite := range rewrites {
		for _, reading := range readings {
			rewritten := trimTrailingSlashes(rewrite(reading))
			if !slices.Contains(readings, rewritten) {
				readings = append(readings, rewritten)
			}
		}
		if len(readings) > maxReadings {
			return readings, false
		}
	}
	return readings, true
}

// isPlain reports whether no rewrite would change a path.
func isPlain(path string) bool {
	return !strings.ContainsAny(path, `%;\`) && !strings.Contains(path, "//") && !strings.Contains(path, "/.")
}

func trimTrailingSlashes(path string) string {
	trimmed := strings.TrimRight(path, "/")
	if trimmed == "" {
		return "/"
	}
	return trimmed
}

// decodePath decodes the escapes on whose meaning all servers agree. It keeps
// those of the separators and of "%", in upper case.
func decodePath(path string) string {
	return decodeEscapes(path, `/\;%`)
}

// decodeEscapes decodes each %XX, unless it stands for one of the kept
// characters. A broken escape stays as it is, as it does in most servers.
// url.PathUnescape would give up on the whole text, so a client could use one
// broken escape to hide the others.
func decodeEscapes(text, kept string) string {
	if !strings.Contains(text, "%") {
		return text
	}
	decoded := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		char, isEscape := escapeAt(text, i)
		switch {
		case !isEscape:
			decoded = append(decoded, text[i])
		case strings.IndexByte(kept, char) >= 0:
			decoded = append(decoded, strings.ToUpper(text[i:i+3])...)
			i += 2
		default:
			decoded = append(decoded, char)
			i += 2
		}
	}
	return string(decoded)
}

func escapeAt(text string, i int) (char byte, ok bool) {
	if text[i] != '%' || i+3 > len(text) {
		return 0, false
	}
	var decoded [1]byte
	_, err := hex.Decode(decoded[:], []byte(text[i+1:i+3]))
	return decoded[0], err == nil
}

// dropParameters turns /a;x=1/b into /a/b, as Java's servers do.
func dropParameters(path string) string {
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		segments[i], _, _ = strings.Cut(segment, ";")
	}
	return strings.Join(segments, "/")
}

// decodeSeparators also takes a backslash for a slash, as IIS and Node's URL parser do.
var decodeSeparators = strings.NewReplacer("%2F", "/", "%5C", "/", `\`, "/", "%3B", ";").Replace

var repeatedSlashes = regexp.MustCompile(`//+`)

func mergeSlashes(path string) string {
	return repeatedSlashes.ReplaceAllLiteralString(path, "/")
}
