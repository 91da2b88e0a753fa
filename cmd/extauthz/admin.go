package main

import (
	"cmp"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"extauthz/internal/admin"
)

// remote is what the commands that call a running server share.
type remote struct {
	address string
	asJSON  bool
}

const aboutCaller = `A CALLER is a fact such as user=alice, address=192.0.2.7 or org=acme.
If the server has an admin token, set EXTAUTHZ_ADMIN_TOKEN to it.`

func (r *remote) addFlags(cmd *cobra.Command) {
	cmd.Flags().SortFlags = false
	cmd.Flags().StringVar(&r.address, "admin", cmp.Or(os.Getenv("EXTAUTHZ_ADMIN"), "http://127.0.0.1:9193"), "the `URL` of the server's admin port, or unix:PATH; also EXTAUTHZ_ADMIN")
	cmd.Flags().BoolVar(&r.asJSON, "json", false, "print JSON")
}

func (r *remote) client() admin.Client {
	return admin.Client{Address: r.address, Token: strings.TrimSpace(os.Getenv("EXTAUTHZ_ADMIN_TOKEN"))}
}

// show prints a server's answer, as JSON or for people.
func show[T any](cmd *cobra.Command, r *remote, answer T, err error, forPeople func(io.Writer, T)) error {
	switch {
	case err != nil:
		return err
	case r.asJSON:
		return printJSON(cmd.OutOrStdout(), answer)
	}
	forPeople(cmd.OutOrStdout(), answer)
	return nil
}
