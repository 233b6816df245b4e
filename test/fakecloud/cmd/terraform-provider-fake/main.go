// Command terraform-provider-fake is the provider of package fakecloud, which
// documents it. It speaks the plugin protocol directly, since an SDK would stop
// it from breaking the protocol's rules.
package main

import (
	"context"
	"log"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"
)

func main() {
	p := &provider{}
	p.stopped, p.stop = context.WithCancel(context.Background())
	if err := tf6server.Serve("driftsafe.test/test/fake", func() tfprotov6.ProviderServer { return p }); err != nil {
		log.Fatal(err)
	}
}
