package envoylint

import (
	"cmp"
	"regexp/syntax"
	"slices"
	"strings"
)

const (
	// maxExamples bounds the work on one regex. Past it, the regex has no examples.
	maxExamples = 256
	// longRun is how often a long example repeats what may be repeated.
	longRun = 12
	// maxExampleBytes bounds the examples of nested repeats, which multiply.
	maxExampleBytes = 1000
	// usualCharacters has one of each sort that patterns tell apart.
	usualCharacters = "x7-/"
)

// usualPaths returns examples of the paths that a RouteMatch is written for,
// the simplest first. They are in the case that the file has. Comparing routes
// by examples works for a regex too, and gives a message a path to show.
func usualPaths(match node) []string {
	prefix := cmp.Or(match.at("prefix").text(), match.at("path_separated_prefix").text())
	switch {
	case match.at("path").present():
		return []string{match.at("path").text()}
	case prefix != "":
		directory := strings.TrimSuffix(prefix, "/")
		return []string{prefix, directory + "/x", directory + "/7/x-7.x"}
	}
	// The parser forgets the case in which a regex is written if the regex ignores case.
	regex := strings.ReplaceAll(match.at("safe_regex", "regex").text(), "(?i)", "")
	parsed, err := syntax.Parse(regex, syntax.Perl)
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(examplesOf(parsed), func(path string) bool {
		return !strings.HasPrefix(path, "/") || strings.Contains(path, "//")
	})
}

// examplesOf returns texts that a regex matches, or nil if it needs too many.
func examplesOf(regex *syntax.Regexp) []string {
	switch regex.Op {
	case syntax.OpLiteral:
		if regex.Flags&syntax.FoldCase != 0 {
			return []string{strings.ToLower(string(regex.Rune))}
		}
		return []string{string(regex.Rune)}
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return strings.Split(usualCharacters, "")
	case syntax.OpCharClass:
		return examplesOfClass(regex.Rune)
	case syntax.OpCapture:
		return examplesOf(regex.Sub[0])
	case syntax.OpQuest:
		return examplesOfRepeat(regex.Sub[0], 0, 1)
	case syntax.OpStar:
		return examplesOfRepeat(regex.Sub[0], 0, -1)
	case syntax.OpPlus:
		return examplesOfRepeat(regex.Sub[0], 1, -1)
	case syntax.OpRepeat:
		return examplesOfRepeat(regex.Sub[0], regex.Min, regex.Max)
	case syntax.OpConcat:
		return examplesOfSequence(regex.Sub)
	case syntax.OpAlternate:
		return examplesOfChoice(regex.Sub)
	default:
		// What is left, such as an anchor, matches no character.
		return []string{""}
	}
}

// examplesOfClass takes a class as pairs of its ranges' first and last characters.
func examplesOfClass(ranges []rune) []string {
	var members []string
	for bounds := range slices.Chunk(ranges, 2) {
		for r := max(bounds[0], '!'); r <= min(bounds[1], '~'); r++ {
			members = append(members, string(r))
		}
	}
	// The dot of [./] is there for a format suffix, which is not the usual spelling.
	if slices.Equal(members, []string{".", "/"}) {
		return []string{"/"}
	}
	if len(members) <= len(usualCharacters) {
		return members
	}
	usual := slices.DeleteFunc(slices.Clone(members), func(member string) bool { return !strings.Contains(usualCharacters, member) })
	if len(usual) < 2 {
		return []string{members[0], members[len(members)-1]}
	}
	return usual
}

// examplesOfRepeat returns the shortest runs, and a long one. A most of -1 means no bound.
func examplesOfRepeat(repeated *syntax.Regexp, least, most int) []string {
	parts := examplesOf(repeated)
	if len(parts) == 0 {
		return nil
	}
	var examples []string
	if least == 0 {
		examples = append(examples, "")
	}
	if most == 0 {
		return examples
	}
	for _, part := range parts {
		examples = append(examples, strings.Repeat(part, max(least, 1)))
	}
	if most == -1 {
		most = least + longRun
	}
	var long strings.Builder
	for i := range most {
		long.WriteString(parts[i%len(parts)])
	}
	if long.Len() > maxExampleBytes {
		return nil
	}
	return append(examples, long.String())
}

func examplesOfSequence(parts []*syntax.Regexp) []string {
	examples := []string{""}
	for _, part := range parts {
		endings := examplesOf(part)
		if len(examples)*len(endings) > maxExamples {
			return nil
		}
		var longer []string
		for _, start := range examples {
			for _, ending := range endings {
				longer = append(longer, start+ending)
			}
		}
		examples = longer
	}
	return examples
}

func examplesOfChoice(choices []*syntax.Regexp) []string {
	var examples []string
	for _, choice := range choices {
		more := examplesOf(choice)
		if len(more) == 0 || len(examples)+len(more) > maxExamples {
			return nil
		}
		examples = append(examples, more...)
	}
	return examples
}
