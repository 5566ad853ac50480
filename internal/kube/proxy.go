package kube

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/problem"
)

// ErrPodSilent means that the API server was reached, and could not reach the pod.
var ErrPodSilent = errors.New("the API server got no answer from it")

const maxStatus = 64 << 10

// Direct reports whether pods are reached at their own addresses.
func (c *Cluster) Direct() bool { return c.settings.Direct }

// ViaAPIServer returns a transport that takes every request to one pod. What the API server
// says for itself comes back as an error, so that it is never taken for the pod's answer.
// The caller keeps headers such as Authorization out of the requests.
func (c *Cluster) ViaAPIServer(pod Pod) http.RoundTripper { return podProxy{c, pod} }

type podProxy struct {
	cluster *Cluster
	pod     Pod
}

func (p podProxy) RoundTrip(request *http.Request) (*http.Response, error) {
	if p.pod.Name == "" {
		return nil, model.Faultf(model.Stop, model.ReasonBadEndpoint, "the API server reaches only pods, and this endpoint is none: set direct: true under the Location's kubernetes")
	}
	if problem.HasDotSegment(request.URL.EscapedPath()) {
		return nil, model.Faultf(model.Stop, model.ReasonBadEndpoint, "a path with . or .. cannot go through the API server: write the path out")
	}
	via, err := url.Parse(fmt.Sprintf("%s/api/v1/namespaces/%s/pods/%s:%s:%d/proxy%s",
		strings.TrimSuffix(p.cluster.Config.Host, "/"), p.pod.Namespace, request.URL.Scheme, p.pod.Name, p.pod.Port, request.URL.RequestURI()))
	if err != nil {
		return nil, err
	}
	original := request
	request = request.Clone(request.Context())
	request.URL, request.Host = via, ""
	response, err := p.cluster.HTTP.Transport.RoundTrip(request)
	if err != nil {
		if request.Context().Err() != nil {
			return nil, err // The API server waits for the pod for as long as the caller does.
		}
		return nil, p.cluster.Fault("asking the API server", err)
	}
	if response.StatusCode < http.StatusBadRequest {
		return response, nil
	}
	defer response.Body.Close()
	if request.Method == http.MethodHead {
		return p.refusedHead(original, response)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxStatus))
	if err != nil {
		return nil, err
	}
	var status metav1.Status
	switch {
	case response.StatusCode == http.StatusTooManyRequests && response.Header.Get("Retry-After") != "" && bytes.HasPrefix(body, []byte("Too many requests, please")):
		return nil, model.Faultf(model.Retry, model.ReasonClusterError, "the API server is turning requests away")
	case json.Unmarshal(body, &status) != nil || status.Kind != "Status":
		answer := *response
		answer.Body = io.NopCloser(bytes.NewReader(body))
		return &answer, nil
	case strings.HasPrefix(status.Message, "error trying to reach service"):
		return nil, fmt.Errorf("%w on port %d", ErrPodSilent, p.pod.Port)
	}
	return nil, model.Faultf(model.Retry, model.ReasonClusterError, "the API server did not pass the request on: %s", status.Message)
}

// refusedHead asks again with GET, since only a body tells the API server's refusal from the pod's.
func (p podProxy) refusedHead(head *http.Request, refusal *http.Response) (*http.Response, error) {
	get := head.Clone(head.Context())
	get.Method = http.MethodGet
	response, err := p.RoundTrip(get)
	if err != nil {
		return nil, err
	}
	answer := *refusal
	answer.Body = http.NoBody
	return &answer, response.Body.Close()
}
