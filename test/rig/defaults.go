package rig

// ExtauthzAsShipped starts "extauthz serve" with its default timeouts, and without the race
// detector, which would make it ten times as slow as what users run.
func (r *Rig) ExtauthzAsShipped(args ...string) *Extauthz {
	r.Helper()
	e := &Extauthz{Addr: r.Addr(), MetricsAddr: r.Addr(), AdminAddr: r.Addr()}
	e.Process = r.Start(r.FastBinary(), append([]string{
		"serve", "--listen", e.Addr, "--metrics-listen", e.MetricsAddr, "--admin-listen", e.AdminAddr,
		"--max-connection-age", "24h", // package load does not reconnect
	}, args...)...)
	e.Await("extauthz to be ready", e.Ready)
	return e
}
