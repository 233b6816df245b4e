package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/driftsafe/driftsafe/test/fakecloud"
)

type provider struct {
	// The engine calls the methods that are left out only for features that the schema lacks.
	tfprotov6.ProviderServer

	cloud   fakecloud.Client
	planOp  fakecloud.Op
	stopped context.Context
	stop    context.CancelFunc
}

func diagnostics(errs ...error) []*tfprotov6.Diagnostic {
	if err := errors.Join(errs...); err != nil {
		return []*tfprotov6.Diagnostic{{Severity: tfprotov6.DiagnosticSeverityError, Summary: err.Error()}}
	}
	return nil
}

func (*provider) GetProviderSchema(context.Context, *tfprotov6.GetProviderSchemaRequest) (*tfprotov6.GetProviderSchemaResponse, error) {
	return &tfprotov6.GetProviderSchemaResponse{
		Provider:           providerSchema,
		ResourceSchemas:    map[string]*tfprotov6.Schema{"fake_object": objectSchema},
		DataSourceSchemas:  dataSchemas,
		ServerCapabilities: &tfprotov6.ServerCapabilities{GetProviderSchemaOptional: true},
	}, nil
}

func (*provider) GetResourceIdentitySchemas(context.Context, *tfprotov6.GetResourceIdentitySchemasRequest) (*tfprotov6.GetResourceIdentitySchemasResponse, error) {
	return &tfprotov6.GetResourceIdentitySchemasResponse{}, nil
}

func (*provider) GetFunctions(context.Context, *tfprotov6.GetFunctionsRequest) (*tfprotov6.GetFunctionsResponse, error) {
	return &tfprotov6.GetFunctionsResponse{}, nil
}

func (*provider) ValidateProviderConfig(_ context.Context, req *tfprotov6.ValidateProviderConfigRequest) (*tfprotov6.ValidateProviderConfigResponse, error) {
	return &tfprotov6.ValidateProviderConfigResponse{PreparedConfig: req.Config}, nil
}

func (*provider) ValidateResourceConfig(context.Context, *tfprotov6.ValidateResourceConfigRequest) (*tfprotov6.ValidateResourceConfigResponse, error) {
	return &tfprotov6.ValidateResourceConfigResponse{}, nil
}

func (*provider) ValidateDataResourceConfig(context.Context, *tfprotov6.ValidateDataResourceConfigRequest) (*tfprotov6.ValidateDataResourceConfigResponse, error) {
	return &tfprotov6.ValidateDataResourceConfigResponse{}, nil
}

func (p *provider) ConfigureProvider(_ context.Context, req *tfprotov6.ConfigureProviderRequest) (*tfprotov6.ConfigureProviderResponse, error) {
	config, err := decode(req.Config, providerSchema.ValueType())
	if err != nil {
		return nil, err
	}
	if p.planOp, err = planOp(); err != nil {
		return nil, err
	}
	if p.cloud.Endpoint = cmp.Or(config.text("endpoint"), os.Getenv("FAKECLOUD_ENDPOINT")); p.cloud.Endpoint == "" {
		err = errors.New("set the provider's endpoint or FAKECLOUD_ENDPOINT")
	}
	return &tfprotov6.ConfigureProviderResponse{Diagnostics: diagnostics(err)}, nil
}

// planOp tells the first planning of an object from the second. The protocol
// hides the difference, but the command line of the engine shows it.
func planOp() (fakecloud.Op, error) {
	command, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", os.Getppid()))
	if slices.Contains(strings.Split(string(command), "\x00"), "apply") {
		return fakecloud.FinalPlan, err
	}
	return fakecloud.Plan, err
}

func (p *provider) StopProvider(context.Context, *tfprotov6.StopProviderRequest) (*tfprotov6.StopProviderResponse, error) {
	p.stop()
	return &tfprotov6.StopProviderResponse{}, nil
}

// call asks the cloud, until the provider is stopped.
func (p *provider) call(req fakecloud.Request) (fakecloud.Reply, error) {
	reply, err := p.cloud.Call(p.stopped, req)
	if err == nil && reply.Error != "" {
		err = errors.New(reply.Error)
	}
	if err != nil {
		err = fmt.Errorf("%s of %q: %w", req.Op, req.Object.Name, err)
	}
	return reply, err
}

func (*provider) ReadDataSource(_ context.Context, req *tfprotov6.ReadDataSourceRequest) (*tfprotov6.ReadDataSourceResponse, error) {
	typ := dataSchemas[req.TypeName].ValueType()
	data, err := decode(req.Config, typ)
	if err != nil {
		return nil, err
	}
	if req.TypeName == "fake_token" {
		data["token"] = text(rand.Text())
	} else {
		data["names"] = tftypes.NewValue(data["names"].Type(), []tftypes.Value{text("audit"), text("access"), text("health")})
	}
	state, err := data.encode(typ)
	return &tfprotov6.ReadDataSourceResponse{State: state}, err
}
