package main

import (
	"cmp"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"extauthz/internal/admin"
)

// remote holds the flags of every command that calls a running server.
type remote struct {
	address string
	asJSON  bool
}

const aboutCaller = `A CALLER is an identity and its value, such as user=alice, address=192.0.2.7
or org=acme. If the server has an admin token, set EXTAUTHZ_ADMIN_TOKEN to it.`

func (r *remote) addFlags(cmd *cobra.Command) {
	defaultAddress := cmp.Or(os.Getenv("EXTAUTHZ_ADMIN"), "http://127.0.0.1:9193")
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&r.address, "admin", defaultAddress, "the `URL` of the server's admin port, or unix:PATH; also EXTAUTHZ_ADMIN")
	flags.BoolVar(&r.asJSON, "json", false, "print JSON")
}

func (r *remote) client() admin.Client {
	token := strings.TrimSpace(os.Getenv("EXTAUTHZ_ADMIN_TOKEN"))
	return admin.Client{Address: r.address, Token: token}
}

// show prints a server's answer, as JSON or with printText. If the call to the
// server failed, it returns that error and prints nothing.
func show[T any](cmd *cobra.Command, r *remote, answer T, err error, printText func(io.Writer, T)) error {
	if err != nil {
		return err
	}
	if r.asJSON {
		return printJSON(cmd.OutOrStdout(), answer)
	}
	printText(cmd.OutOrStdout(), answer)
	return nil
}
