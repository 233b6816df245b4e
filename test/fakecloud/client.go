package fakecloud

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// Client reaches one tenant of a cloud.
type Client struct {
	// Endpoint is the tenant's URL, as the provider's endpoint setting takes it.
	Endpoint string
}

// NewClient returns a client for a tenant of the cloud at baseURL. Tenants
// share nothing.
func NewClient(baseURL, tenant string) *Client {
	return &Client{Endpoint: strings.TrimSuffix(baseURL, "/") + "/" + url.PathEscape(tenant)}
}

// Objects returns the objects of a name, or all for "", oldest first.
func (c *Client) Objects(ctx context.Context, name string) ([]Object, error) {
	return post[[]Object](ctx, c, "list", name)
}

// Counts returns the provider's writes under a name, or all for "".
func (c *Client) Counts(ctx context.Context, name string) (Counts, error) {
	return post[Counts](ctx, c, "counts", name)
}

// Put overwrites the object with o's id, or makes one if o has none.
func (c *Client) Put(ctx context.Context, o Object) (Object, error) {
	return post[Object](ctx, c, "put", o)
}

// Remove deletes an object.
func (c *Client) Remove(ctx context.Context, id string) error { return send(ctx, c, "remove", id) }

// Inject adds a fault.
func (c *Client) Inject(ctx context.Context, f Fault) error { return send(ctx, c, "inject", f) }

// Clear ends all faults.
func (c *Client) Clear(ctx context.Context) error { return send(ctx, c, "clear", nothing{}) }

// Gate holds one call. Later calls pass, so a gate whose caller was killed
// needs no release.
type Gate struct {
	client *Client
	id     int
}

// Block sets a gate for the next call of op on an object of the name, or of
// any name for "".
func (c *Client) Block(ctx context.Context, op Op, name string, when When) (Gate, error) {
	id, err := post[int](ctx, c, "block", gateSpec{op, name, when})
	return Gate{c, id}, err
}

// Wait returns once a call has reached the gate.
func (g Gate) Wait(ctx context.Context) error { return send(ctx, g.client, "wait", g.id) }

// Release lets the call go on.
func (g Gate) Release(ctx context.Context) error { return send(ctx, g.client, "release", g.id) }

// Call is the provider's way in: it is counted, and meets faults and gates.
func (c *Client) Call(ctx context.Context, req Request) (Reply, error) {
	return post[Reply](ctx, c, "call", req)
}

// Abort settles a create that the provider gave up on. It returns the object
// if it was made; if not, it never will be.
func (c *Client) Abort(ctx context.Context, token string) (*Object, error) {
	return post[*Object](ctx, c, "abort", token)
}

// direct ignores proxy settings, which are meant for real clouds.
var direct = &http.Client{Transport: &http.Transport{}}

func send[In any](ctx context.Context, c *Client, verb string, in In) error {
	_, err := post[nothing](ctx, c, verb, in)
	return err
}

func post[Out, In any](ctx context.Context, c *Client, verb string, in In) (Out, error) {
	var out Out
	body, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.Endpoint+"/"+verb, bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	resp, err := direct.Do(req)
	if err != nil {
		return out, err
	}
	body, err = io.ReadAll(resp.Body)
	if err := errors.Join(err, resp.Body.Close()); err != nil {
		return out, err
	}
	if resp.StatusCode != http.StatusOK {
		return out, fmt.Errorf("fake cloud: %s: %s", verb, bytes.TrimSpace(body))
	}
	err = json.Unmarshal(body, &out)
	return out, err
}
