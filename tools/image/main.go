// Command image wraps a Linux binary of extauthz in an OCI archive, as the
// Dockerfile would, but with no container engine. The same binary always gives
// the same archive.
package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	_ "crypto/sha256" // for package digest
	"encoding/json"
	"flag"
	"log"
	"os"
	"path"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

const binaryPath = "/usr/local/bin/extauthz"

var config = oci.ImageConfig{
	User:         "65532:65532",
	Env:          []string{"PATH=" + path.Dir(binaryPath)},
	ExposedPorts: map[string]struct{}{"9191/tcp": {}, "9192/tcp": {}},
	Entrypoint:   []string{binaryPath},
	Cmd:          []string{"serve", "--listen=:9191", "--metrics-listen=:9192"},
}

func main() {
	binary := flag.String("binary", "", "the binary to wrap")
	arch := flag.String("arch", "amd64", "its architecture")
	tag := flag.String("tag", "latest", "the image's tag")
	out := flag.String("out", "", "the archive to write")
	flag.Parse()
	content, err := os.ReadFile(*binary)
	must(err)
	must(os.WriteFile(*out, image(content, *arch, *tag), 0o644))
}

func image(binary []byte, arch, tag string) []byte {
	layer := archive(file{"usr/", nil}, file{"usr/local/", nil}, file{"usr/local/bin/", nil}, file{binaryPath[1:], binary})
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, err := zipper.Write(layer)
	must(err)
	must(zipper.Close())

	var files []file
	add := func(mediaType string, blob []byte) oci.Descriptor {
		d := oci.Descriptor{MediaType: mediaType, Digest: digest.FromBytes(blob), Size: int64(len(blob))}
		files = append(files, file{blobPath(d), blob})
		return d
	}
	version, platform := specs.Versioned{SchemaVersion: 2}, oci.Platform{OS: "linux", Architecture: arch}
	manifest := oci.Manifest{
		Versioned: version, MediaType: oci.MediaTypeImageManifest,
		Config: add(oci.MediaTypeImageConfig, encode(oci.Image{
			Platform: platform, Config: config, RootFS: oci.RootFS{Type: "layers", DiffIDs: []digest.Digest{digest.FromBytes(layer)}},
		})),
		Layers: []oci.Descriptor{add(oci.MediaTypeImageLayerGzip, zipped.Bytes())},
	}
	entry := add(oci.MediaTypeImageManifest, encode(manifest))
	entry.Platform = &platform
	entry.Annotations = map[string]string{
		oci.AnnotationRefName: tag,
		// containerd, and so Docker 29, names the image by this. It is the full form of extauthz:TAG.
		"io.containerd.image.name": "docker.io/library/extauthz:" + tag,
	}

	// "docker load" reads this file in place of the index.
	docker := []struct {
		Config           string
		RepoTags, Layers []string
	}{{blobPath(manifest.Config), []string{"extauthz:" + tag}, []string{blobPath(manifest.Layers[0])}}}
	return archive(append(files,
		file{oci.ImageLayoutFile, encode(oci.ImageLayout{Version: oci.ImageLayoutVersion})},
		file{oci.ImageIndexFile, encode(oci.Index{Versioned: version, MediaType: oci.MediaTypeImageIndex, Manifests: []oci.Descriptor{entry}})},
		file{"manifest.json", encode(docker)})...)
}

func blobPath(d oci.Descriptor) string {
	return path.Join(oci.ImageBlobsDir, d.Digest.Algorithm().String(), d.Digest.Encoded())
}

// file is a directory if its name ends with a slash.
type file struct {
	name    string
	content []byte
}

func archive(files ...file) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, f := range files {
		must(w.WriteHeader(&tar.Header{Name: f.name, Mode: 0o755, Size: int64(len(f.content))}))
		_, err := w.Write(f.content)
		must(err)
	}
	must(w.Close())
	return out.Bytes()
}

func encode[T any](value T) []byte {
	encoded, err := json.Marshal(value)
	must(err)
	return encoded
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
