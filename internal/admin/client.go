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
	body, _ := json.Marshal(in) // requests have only strings
	return Upload[Out](c, http.MethodPost, path, noQuery{}, bytes.NewReader(body))
}

// Upload calls an operation with both a query and a body.
func Upload[Out, Query any](c Client, method, path string, query Query, body io.Reader) (out Out, err error) {
	base, client := c.connect()
	request, err := http.NewRequest(method, base+path+"?"+encodeQuery(query), body)
	if err != nil {
		return out, fmt.Errorf("--admin cannot be %q; write a URL such as http://127.0.0.1:9193, or unix:PATH", c.Address)
	}
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	if body != nil {
		// A refusal that cut a long upload short would read as a broken pipe.
		request.Header.Set("Expect", "100-continue")
	}
	response, err := client.Do(request)
	if err != nil {
		return out, fmt.Errorf("no answer from %s: %w; give the server's --admin-listen address as --admin", c.Address, errors.Unwrap(err))
	}
	defer response.Body.Close()
	problem := new(APIError)
	if response.StatusCode == http.StatusOK && json.NewDecoder(response.Body).Decode(&out) == nil {
		return out, nil
	} else if json.NewDecoder(response.Body).Decode(problem) == nil && problem.Message != "" {
		return out, problem
	}
	return out, fmt.Errorf("%s answered %s, and is not extauthz's admin port; give the server's --admin-listen address as --admin", c.Address, response.Status)
}

func (c Client) connect() (base string, client *http.Client) {
	transport := &http.Transport{
		DialContext:           (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		ExpectContinueTimeout: time.Second,
		ResponseHeaderTimeout: 2 * time.Minute,
	}
	base = strings.TrimSuffix(c.Address, "/")
	if path, isUnix := strings.CutPrefix(base, "unix:"); isUnix {
		base, transport.DialContext = "localhost", func(ctx context.Context, _, _ string) (net.Conn, error) {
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
	encoded, _ := json.Marshal(query) // queries have only strings
	var fields map[string]string
	_ = json.Unmarshal(encoded, &fields)
	values := url.Values{}
	for name, value := range fields {
		values.Set(name, value)
	}
	return values.Encode()
}
