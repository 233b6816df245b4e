package faketest

// These modules follow a Header. The first apply of each creates "base" and
// fails with PlanChanged on fake_object.app; the second creates "app".
const (
	// SetWithoutType has a set block with no type and a value unknown at plan.
	SetWithoutType = base + `
resource "fake_object" "app" {
  name = "app"
  set {
    name  = "base"
    value = fake_object.base.id
  }
}
`
	// NameBecameLink refers by name to a network that the same apply makes.
	NameBecameLink = base + `
resource "fake_object" "app" {
  name    = "app"
  network = fake_object.base.name
}
`
	// DynamicBlockGrew has a dynamic block over a data source read during the apply.
	DynamicBlockGrew = base + `
data "fake_categories" "base" {
  object = fake_object.base.id
}

resource "fake_object" "app" {
  name = "app"
  dynamic "log" {
    for_each = data.fake_categories.base.names
    content {
      category = log.value
    }
  }
}
`
)

const base = `
resource "fake_object" "base" {
  name = "base"
}
`
