package operate

import (
	"context"
	"fmt"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/address"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/store"
)

// Outputs returns the root outputs, unmasked.
func (c *Client) Outputs(ctx context.Context, ws *v1alpha1.TerraformWorkspace) (map[string]ledger.Output, error) {
	entry, err := c.ledger(ctx, store.KeyOf(ws))
	switch {
	case err != nil:
		return nil, err
	case entry.Outputs.TooLarge:
		return nil, fmt.Errorf("the outputs of %s are too large to keep; read them from the state", ws.Name)
	}
	return c.store.Outputs(ctx, entry)
}

// Untracked is an object that may exist although the state does not have it.
type Untracked struct {
	Address string `json:"address"`
	// ID is empty if it is not known. It can be a secret.
	ID string `json:"id,omitempty"`
}

// Untracked lists the objects whose creation is held back because they may exist already.
func (c *Client) Untracked(ctx context.Context, ws *v1alpha1.TerraformWorkspace) ([]Untracked, error) {
	entry, err := c.ledger(ctx, store.KeyOf(ws))
	if err != nil {
		return nil, err
	}
	objects := []Untracked{}
	for _, hold := range entry.Holds {
		if hold.Kind == ledger.HoldCreate {
			objects = append(objects, Untracked{hold.Address, hold.ID})
		}
	}
	return objects, nil
}

// ImportBlocks writes an import block for each object. An unknown id is left empty, which the engines refuse.
func ImportBlocks(objects []Untracked) ([]byte, error) {
	file := hclwrite.NewEmptyFile()
	for i, object := range objects {
		to, err := address.Parse(object.Address)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			file.Body().AppendNewline()
		}
		if object.ID == "" {
			file.Body().AppendUnstructuredTokens(hclwrite.Tokens{{
				Type: hclsyntax.TokenComment, Bytes: []byte("# Fill in the id if this object exists. If it does not, remove the block.\n"),
			}})
		}
		block := file.Body().AppendNewBlock("import", nil).Body()
		block.SetAttributeTraversal("to", to)
		block.SetAttributeValue("id", cty.StringVal(object.ID))
	}
	return file.Bytes(), nil
}
