package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"extauthz/test/rig"
)

func run(r *rig.Rig, program string, args ...string) {
	r.Helper()
	if r.Start(program, args...).Wait() != 0 {
		r.Fatalf("%s %s failed", program, args)
	}
}

func read[T any](r *rig.Rig, path string) (value T) {
	content, err := os.ReadFile(path)
	r.Must(err)
	r.Must(json.Unmarshal(content, &value))
	return value
}

func TestTheArchiveUnpacksToABinaryThatLimits(t *testing.T) {
	r := rig.New(t)
	binary := []byte("#!/bin/sh\nexec '" + r.Binary() + `' "$@"`) // the real one would take long to compress
	layout, root := r.TempDir(), r.TempDir()
	run(r, "tar", "-xf", r.File("image.tar", string(image(binary, runtime.GOARCH, "test"))), "-C", layout)
	blob := func(d oci.Descriptor) string {
		path := filepath.Join(layout, blobPath(d))
		if content, err := os.ReadFile(path); err != nil || digest.FromBytes(content) != d.Digest || int64(len(content)) != d.Size {
			t.Fatalf("the %s does not match its descriptor (%v)", d.MediaType, err)
		}
		return path
	}
	entry := read[oci.Index](r, filepath.Join(layout, "index.json")).Manifests[0]
	if name := entry.Annotations["io.containerd.image.name"]; !strings.HasSuffix(name, "/library/extauthz:test") {
		t.Errorf("containerd would name the image %q", name)
	}
	manifest := read[oci.Manifest](r, blob(entry))
	settings := read[oci.Image](r, blob(manifest.Config)).Config
	run(r, "tar", "-xzf", blob(manifest.Layers[0]), "-C", root)

	addr := r.Addr()
	args := slices.Concat(settings.Cmd, []string{"--rate=1/hour", "--listen=" + addr, "--metrics-listen=off", "--admin-listen=off"})
	r.Start(filepath.Join(root, settings.Entrypoint[0]), args...).AwaitLog("serving")
	client := r.Envoy(addr).Client()
	if first, second := client.Get("/").Status, client.Get("/").Status; first != 200 || second != 429 {
		t.Errorf("two requests at 1/hour got %d and %d", first, second)
	}
}

func TestTheDockerfileMakesTheSameImage(t *testing.T) {
	dockerfile, err := os.ReadFile("../../Dockerfile")
	rig.New(t).Must(err)
	list := func(words []string) string { return strings.ReplaceAll(string(encode(words)), ",", ", ") }
	for _, line := range []string{"USER " + config.User, "ENV " + config.Env[0], "ENTRYPOINT " + list(config.Entrypoint), "CMD " + list(config.Cmd)} {
		if !strings.Contains(string(dockerfile), "\n"+line+"\n") {
			t.Errorf("the Dockerfile lacks %s", line)
		}
	}
}
