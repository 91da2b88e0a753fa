package override

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"extauthz/internal/policyfile"
)

func readSheet(t *testing.T, content string, defaults Spec) Sheet {
	t.Helper()
	p, _ := policyfile.Parse("p", []byte("identity: {user: {claim: sub}, org: {claim: org}, key: {header: x-api-key}}\nscopes: {api: 1/s, upload: 1/s}"))
	sheet, err := ReadCSV("f.csv", strings.NewReader(content), defaults, p)
	must(t, err)
	return sheet
}

func (s Sheet) String() string {
	var lines []string
	for _, o := range s.Overrides {
		spec := SpecOf(o)
		lines = append(lines, strings.TrimSpace(fmt.Sprint(spec.Caller, " ", spec.Rate, " ", spec.Scope, " ", spec.Expires)))
	}
	return strings.Join(lines, "; ") + s.Problems.String()
}

func TestFilesAsSpreadsheetsAndDatabasesExportThem(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("user\trate\r\nzoë\t5/min\r\n007\t100/10m\r\n")
	for name, content := range map[string]string{
		"plain":             "user,rate\nzoë,5/min\n007,100/10m",
		"Excel, in Europe":  "\ufeffsep=;\r\nRates for March;;\r\n;;\r\nUser ID;Rate Limit;\r\n\"zoë\";5 per minute;\r\n;;\r\n007;100/600s;\r\n",
		"Unicode text":      utf16,
		"psql":              " username |  rate   | scope \n----------+---------+-------\n zoë      | 5/min   | \n 007      | 100/10m | \n(2 rows)\n\n",
		"mysql":             "+------+\n| user | rate    | scope |\n+------+\n| zoë  | 5/min   | NULL  |\n| 007  | 100/10m | \\N    |\n+------+\n",
		"Yii2's two values": "id,user_id,limit,window\n1,zoë,5,60\n2,007,100,600\n",
		"facts, repeated":   "caller, rate\nuser=zoë, \"5/min\"\nuser=007, 100/10m\nuser=zoë, 5/60s\n",
	} {
		if got, want := readSheet(t, content, Spec{}).String(), "user=zoë 5/min; user=007 100/10m"; got != want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, want)
		}
	}
}

func TestScopesExpiriesAndSecrets(t *testing.T) {
	sheet := readSheet(t, "key,rate,scope,expires_at,note\nhunter2,0/s,,2100-01-02 03:04:05.6+01,x\nhunter2,None,upload,2100-01-02,y\n", Spec{Scope: "api"})
	const key = "key=secret:YfsnVfWZQt0egvwQIjDL3w"
	if want := key + " 0/s api 2100-01-02T02:04:05Z; " + key + " unlimited upload 2100-01-02T00:00:00Z"; sheet.String() != want || fmt.Sprint(sheet.Ignored) != "[note]" {
		t.Errorf("got %s, ignoring %v\nwant %s", sheet, sheet.Ignored, want)
	}
}

func TestEveryBadLineIsNamed(t *testing.T) {
	problems := readSheet(t, `Rates
user,rate,scope,until
good,5/min
a,5/mo
b,1,000/day,api,,
c,5/min,uplod
d,5/min,,01/02/2100
e,5/min,,2001-01-01
,5/min
f,
1.23E+11,5/min
`+"zo\xeb,5/min"+`
good,6/min
g"h,5/min
`, Spec{}).Problems
	wanted := []string{
		`"mo" could mean`, "no period", `did you mean "upload"`, "year first", "expired", "has no value", "not a rate",
		"saved as a number", "UTF-8", "line 3 gives this caller", "a quote",
	}
	for i, want := range wanted {
		if len(problems) != len(wanted) || problems[i].Line != i+4 || !strings.Contains(problems[i].String(), want) {
			t.Fatalf("want line %d to say %q, in:\n%s", i+4, want, problems)
		}
	}
}

func TestAFileThatCouldMeanTwoThingsSaysWhy(t *testing.T) {
	for content, want := range map[string]string{
		"":                                     "no header",
		"alice,5/min\n":                        "no header",
		"user,rate\ra,1/s\r":                   "carriage return alone",
		"user,rate\n\x1b[1ma,1/s":              "invisible character",
		"user,rate,end_date\na,1/s,2100-01-01": `did you mean "expires"`,
		"user,rate\n":                          "no rows",
		"email,rate\na,1/s":                    "no column names the caller",
		"user,org,rate\na,b,1/s":               `both "user" and "org"`,
		"user,rate,scopes\na,1/s,api":          `did you mean "scope"`,
		"user,rate\nDoe, Jane,1/s":             "3 cells",
		"user,rate\n\"a\nb\",1/s":              "line break",
		"user,rate,Expiration\na,1/s,1d":       `did you mean "expires"`,
	} {
		if problems := readSheet(t, content, Spec{}).Problems; len(problems) != 1 || !strings.Contains(problems.String(), want) {
			t.Errorf("%q: got %s, want %q", content, problems, want)
		}
	}
}

func FuzzReadCSV(f *testing.F) {
	f.Add("title\nuser;rate;for;scope\n\"a\";5/min;1h;api\n")
	f.Add("caller,limit,window,until\naddress=::1,5,60,2100-01-01T00:00:00Z\n")
	f.Fuzz(func(t *testing.T, content string) {
		if sheet := readSheet(t, content, Spec{}); len(sheet.Overrides) == 0 && sheet.Problems == nil {
			t.Fatal("it yields nothing, and does not say why")
		}
	})
}
