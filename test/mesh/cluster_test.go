package mesh

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"extauthz/test/k8s"
	"extauthz/test/rig"
)

// A cluster is etcd and an API server.
type cluster struct {
	*rig.Rig
	kubeconfig, cache string
}

func startCluster(r *rig.Rig) *cluster {
	requireIsolation(r)
	etcd, peer := "http://"+r.Addr(), "http://"+r.Addr()
	r.Start("etcd", "--data-dir", r.TempDir(), "--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)

	ca, addr, token, key := r.CA(), r.Addr(), rand.Text(), signingKey(r)
	serving := ca.Issue("kube-apiserver")
	server := r.Start("kube-apiserver", "--etcd-servers", etcd,
		"--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1", "--secure-port", portOf(addr),
		"--tls-cert-file", serving.Cert, "--tls-private-key-file", serving.Key,
		"--token-auth-file", r.File("tokens.csv", token+",test,test,system:masters\n"), "--authorization-mode", "RBAC",
		"--service-account-issuer", "https://"+addr, "--service-account-key-file", key, "--service-account-signing-key-file", key,
		"--service-cluster-ip-range", "127.96.0.0/16", "--endpoint-reconciler-type", "none")
	client := r.Client(addr).OverTLS(ca.ClientConfig(nil)).WithToken(token)
	server.Await("the API server to be ready", func() bool {
		return answers(client, "/readyz") && answers(client, "/api/v1/namespaces/default")
	})

	return &cluster{Rig: r, cache: r.TempDir(), kubeconfig: r.File("kubeconfig", fmt.Sprintf(`
clusters: [{name: test, cluster: {server: "https://%s", certificate-authority: %q}}]
users: [{name: test, user: {token: %s}}]
contexts: [{name: test, context: {cluster: test, user: test}}]
current-context: test
`, addr, ca.Cert, token))}
}

func requireIsolation(r *rig.Rig) {
	addrs, err := net.InterfaceAddrs()
	r.Must(err)
	for _, addr := range addrs {
		if network, ok := addr.(*net.IPNet); !ok || !network.IP.IsLoopback() {
			r.Fatalf("this network has the address %v; run make test-mesh, which makes one with only loopback", addr)
		}
	}
}

func signingKey(r *rig.Rig) string {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	r.Must(err)
	return r.File("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
}

func (c *cluster) kubectl(args ...string) string {
	c.Helper()
	return k8s.Run(c.Rig, "kubectl", append([]string{"--kubeconfig", c.kubeconfig, "--cache-dir", c.cache}, args...)...)
}

// apply takes a warning as an error. That is how the API server reports a pod that its
// namespace would refuse.
func (c *cluster) apply(manifests string) {
	c.Helper()
	c.kubectl("apply", "--warnings-as-errors", "--filename", c.File("manifests.yaml", manifests))
}

// moduleDir returns where the files are of a module that tools/TOOL pins.
func (c *cluster) moduleDir(tool, module string) string {
	return strings.TrimSpace(k8s.Run(c.Rig, "go", "list", "-C", filepath.Join("tools", tool), "-m", "-f", "{{.Dir}}", module))
}

// installCRDs installs those at a path in such a module.
func (c *cluster) installCRDs(tool, module, path string) {
	c.kubectl("create", "--recursive", "--filename", filepath.Join(c.moduleDir(tool, module), path))
	c.kubectl("wait", "--for", "condition=established", "--timeout", rig.Patience.String(), "crd", "--all")
}

// read returns a file's text, with its blanks filled in: swaps has pairs such as "$PORT", "80".
func read(r *rig.Rig, path string, swaps ...string) string {
	text, err := os.ReadFile(path)
	r.Must(err)
	return strings.NewReplacer(swaps...).Replace(string(text))
}

func answers(client rig.Client, path string) bool {
	reply, err := client.Do(http.MethodGet, path, "")
	return err == nil && reply.Status == http.StatusOK
}

func portOf(addr string) string {
	return addr[strings.LastIndex(addr, ":")+1:]
}
