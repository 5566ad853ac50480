package chart

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"go.yaml.in/yaml/v3"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/tidegate/tidegate/internal/problem"
)

const (
	chartLayer     = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	maxManifestMiB = 1
)

func (f Fetcher) download(ctx context.Context, name, version string) (packed []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	target, err := url.Parse(strings.TrimSuffix(name, "/"))
	if err != nil {
		return nil, err
	}
	if target.Path != path.Clean(target.Path) || problem.HasDotSegment(target.EscapedPath()) {
		return nil, errors.New("its URL must end in the chart's name, and have no empty, . or .. part")
	}
	a := &access{Fetcher: f, home: origin(target), source: f.sourceFor(target)}
	switch {
	case target.Scheme == "oci":
		packed, err = a.fromRegistry(ctx, target, version)
	case strings.HasSuffix(target.Path, ".tgz"):
		packed, err = a.get(ctx, target, maxChartMiB)
	default:
		packed, err = a.fromRepository(ctx, target, version)
	}
	return packed, a.redact(err)
}

func (a *access) get(ctx context.Context, target *url.URL, mib int) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := a.client().Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return nil, fmt.Errorf("%s answered %d: check the credentials in the Location's workloads.charts", response.Request.URL.Redacted(), status)
	case status != http.StatusOK:
		return nil, fmt.Errorf("%s answered %d", response.Request.URL.Redacted(), status)
	case response.ContentLength > int64(mib)<<20:
		return nil, tooLarge(mib)
	}
	return readAtMost(response.Body, mib)
}

type indexEntry struct {
	Version, Digest string
	URLs            []string
}

func (a *access) fromRepository(ctx context.Context, target *url.URL, version string) ([]byte, error) {
	indexURL, name := target.ResolveReference(&url.URL{Path: "index.yaml"}), path.Base(target.Path)
	text, err := a.get(ctx, indexURL, maxIndexMiB)
	if err != nil {
		return nil, err
	}
	var index struct{ Entries map[string][]indexEntry }
	if err := yaml.Unmarshal(text, &index); err != nil {
		return nil, fmt.Errorf("%s is not a repository's index: %w", indexURL, err)
	}
	i := slices.IndexFunc(index.Entries[name], func(e indexEntry) bool { return sameVersion(e.Version, version) && len(e.URLs) > 0 })
	if i < 0 {
		return nil, fmt.Errorf("%s lists no version %s of %s", indexURL, version, name)
	}
	entry := index.Entries[name][i]
	archiveURL, err := indexURL.Parse(entry.URLs[0])
	if err != nil {
		return nil, err
	}
	if archiveURL.Scheme == "oci" {
		return nil, fmt.Errorf("the repository keeps it at %s: name the registry in workload.helm.chart", archiveURL)
	}
	packed, err := a.get(ctx, archiveURL, maxChartMiB)
	if err != nil {
		return nil, err
	}
	if listed := strings.TrimPrefix(entry.Digest, "sha256:"); listed != "" && !strings.EqualFold(listed, fmt.Sprintf("%x", sha256.Sum256(packed))) {
		return nil, errors.New("the archive does not have the digest that the index lists: index the repository again")
	}
	return packed, nil
}

func (a *access) fromRegistry(ctx context.Context, target *url.URL, version string) ([]byte, error) {
	repository, err := remote.NewRepository(target.Host + target.Path)
	if err != nil {
		return nil, err
	}
	if repository.Reference.Reference != "" {
		return nil, errors.New("its URL has a tag or digest: remove that, since workload.helm.version gives the tag")
	}
	password, err := a.password(a.source)
	if err != nil {
		return nil, err
	}
	home := url.URL{Scheme: "https", Host: repository.Reference.Host()}
	if repository.PlainHTTP = a.source.PlainHTTP; repository.PlainHTTP {
		home.Scheme = "http"
	}
	a.home, a.negotiated = origin(&home), true
	repository.Client = &auth.Client{
		Client: a.client(), Cache: auth.NewCache(),
		Credential: auth.StaticCredential(home.Host, auth.Credential{Username: a.source.Username, Password: password}),
	}
	// A tag cannot hold a plus, so Helm pushes it as an underscore.
	described, body, err := repository.FetchReference(ctx, strings.ReplaceAll(version, "+", "_"))
	if err != nil {
		return nil, err
	}
	defer body.Close()
	if described.Size > maxManifestMiB<<20 {
		return nil, tooLarge(maxManifestMiB)
	}
	text, err := content.ReadAll(body, described)
	if err != nil {
		return nil, err
	}
	var manifest ocispec.Manifest
	if err := json.Unmarshal(text, &manifest); err != nil {
		return nil, fmt.Errorf("its manifest is not JSON: %w", err)
	}
	i := slices.IndexFunc(manifest.Layers, func(layer ocispec.Descriptor) bool { return layer.MediaType == chartLayer })
	if i < 0 {
		return nil, errors.New("what the registry has there is not a Helm chart")
	}
	if manifest.Layers[i].Size > maxChartMiB<<20 {
		return nil, tooLarge(maxChartMiB)
	}
	return content.FetchAll(ctx, repository.Blobs(), manifest.Layers[i])
}
