package k8s

import (
	"path/filepath"
	"strings"
	"testing"

	"extauthz/test/rig"
)

// forEachOverlay finds the overlays on disk, so that a new one cannot go untested.
func forEachOverlay(t *testing.T, test func(t *testing.T, m Manifests)) {
	files, err := filepath.Glob(rig.New(t).Path("deploy/k8s/*/kustomization.yaml"))
	if err != nil || len(files) == 0 {
		t.Fatalf("found no overlays: %v", err)
	}
	for _, file := range files {
		if name := filepath.Base(filepath.Dir(file)); name != "base" && name != "redis" {
			t.Run(name, func(t *testing.T) { test(t, Build(rig.New(t), name)) })
		}
	}
}

func TestEveryScopeThatARouteNamesExists(t *testing.T) {
	forEachOverlay(t, func(t *testing.T, m Manifests) {
		m.Validate()
		policy := m.rig.ParseYAML(m.Policy())
		named := scopesIn(append(m.Objects, policy))
		if len(named) == 0 {
			t.Fatal("no route names a scope")
		}
		for _, scope := range named {
			if scope != "default" && scope != "none" && !policy.Has("scopes/"+scope) {
				t.Errorf("a route names the scope %q, which the policy lacks", scope)
			}
		}
	})
}

func scopesIn(documents []*rig.YAML) (scopes []string) {
	for _, document := range documents {
		values := document.All("scope")
		for _, extensions := range document.All("contextExtensions") {
			values = append(values, extensions.At("scope/value"))
		}
		for _, value := range values {
			if value.Has("0") {
				scopes = append(scopes, rig.Decode[[]string](value)...)
			} else {
				scopes = append(scopes, strings.Split(rig.Decode[string](value), ",")...)
			}
		}
	}
	return scopes
}

func TestAPlainEnvoyCanFindEachReplica(t *testing.T) {
	m := Build(rig.New(t), "base")
	headless, usual := m.Object("Service", "extauthz-headless"), m.Object("Service", "extauthz")
	if headless.Text("spec/clusterIP") != "None" || headless.At("spec/selector").String() != usual.At("spec/selector").String() {
		t.Errorf("this Service does not name each replica:\n%s", headless)
	}
}

func TestPolicyCanReload(t *testing.T) {
	forEachOverlay(t, func(t *testing.T, m Manifests) {
		deployment := m.Object("Deployment", "extauthz")
		if name := deployment.Text(podSpec + "/volumes/policy/configMap/name"); name != "extauthz-policy" {
			t.Errorf("the ConfigMap is named %s, so a new policy restarts the pods", name)
		}
		if deployment.All("subPath") != nil {
			t.Error("a file that is mounted by subPath never changes")
		}
	})
}

func TestProxiesCanReachTheService(t *testing.T) {
	forEachOverlay(t, func(t *testing.T, m Manifests) {
		port := m.Object("Service", "extauthz").At("spec/ports/grpc")
		if protocol := port.Text("appProtocol"); protocol != "grpc" {
			t.Errorf("the Service's appProtocol is %s", protocol)
		}
		target := m.Object("Deployment", "extauthz").Text(container + "/ports/" + port.Text("targetPort") + "/containerPort")
		admitted := m.Object("NetworkPolicy", "extauthz-from-"+filepath.Base(t.Name())).Text("spec/ingress/0/ports/0/port")
		if admitted != target {
			t.Errorf("the proxies may reach port %s, but checks go to %s", admitted, target)
		}
		want := "outbound|" + port.Text("port") + "||extauthz.extauthz.svc.cluster.local"
		for _, object := range m.Objects {
			for _, cluster := range object.All("cluster_name") {
				if got := rig.Decode[string](cluster); got != want {
					t.Errorf("a filter calls %s, want %s", got, want)
				}
			}
			for _, backends := range object.All("backendRefs") {
				if m.Object("Service", backends.Text("0/name")).Text("spec/ports/grpc/port") != backends.Text("0/port") {
					t.Errorf("the Service has no such port:\n%s", backends)
				}
			}
		}
	})
}
