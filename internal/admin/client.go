package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const addressAdvice = "give the server's --admin-listen address as --admin"

// Client calls a server's admin port.
type Client struct {
	Address string // a URL, HOST:PORT or unix:PATH
	Token   string
}

// Get calls an operation whose request is its query.
func Get[Out, Query any](c Client, path string, query Query) (Out, error) {
	return Upload[Out](c, http.MethodGet, path, query, nil)
}

// Post calls an operation whose request is a JSON body.
func Post[Out, In any](c Client, path string, in In) (Out, error) {
	body, _ := json.Marshal(in) // Requests hold only strings, which always encode.
	return Upload[Out](c, http.MethodPost, path, noQuery{}, bytes.NewReader(body))
}

// Upload calls an operation with both a query and a body.
func Upload[Out, Query any](c Client, method, path string, query Query, body io.Reader) (out Out, err error) {
	baseURL, client := c.httpClient()
	request, err := http.NewRequest(method, baseURL+path+"?"+encodeQuery(query), body)
	if err != nil {
		return out, fmt.Errorf("--admin cannot be %q; write a URL such as http://127.0.0.1:9193, or unix:PATH", c.Address)
	}
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	if body != nil {
		// This lets the server refuse before the upload starts. A refusal in the
		// middle of a long upload would look like a broken pipe.
		request.Header.Set("Expect", "100-continue")
	}
	response, err := client.Do(request)
	if err != nil {
		return out, fmt.Errorf("no answer from %s: %w; %s", c.Address, errors.Unwrap(err), addressAdvice)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		err := json.NewDecoder(response.Body).Decode(&out)
		if err == nil {
			return out, nil
		}
	}
	return out, c.errorFrom(response)
}

// errorFrom returns the APIError in a response. If there is none, some other server must have answered.
func (c Client) errorFrom(response *http.Response) error {
	var apiErr APIError
	err := json.NewDecoder(response.Body).Decode(&apiErr)
	if err != nil || apiErr.Message == "" {
		return fmt.Errorf("%s answered %s, and is not extauthz's admin port; %s", c.Address, response.Status, addressAdvice)
	}
	return &apiErr
}

// httpClient returns the URL that the API's paths are added to, and a client that can reach it.
func (c Client) httpClient() (base string, client *http.Client) {
	transport := &http.Transport{
		DialContext:           (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		ExpectContinueTimeout: time.Second,
		ResponseHeaderTimeout: 2 * time.Minute,
	}
	base = strings.TrimSuffix(c.Address, "/")
	if path, isUnix := strings.CutPrefix(base, "unix:"); isUnix {
		base = "localhost"
		transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", path)
		}
	}
	if strings.HasPrefix(base, ":") {
		base = "127.0.0.1" + base
	}
	if !strings.Contains(base, "://") {
		base = "http://" + base
	}
	return base, &http.Client{Transport: transport}
}

// encodeQuery is the reverse of fromQuery.
func encodeQuery[Query any](query Query) string {
	encoded, _ := json.Marshal(query) // Every field of a query encodes as a string, so neither call can fail.
	var fields map[string]string
	_ = json.Unmarshal(encoded, &fields)
	values := url.Values{}
	for name, value := range fields {
		values.Set(name, value)
	}
	return values.Encode()
}
