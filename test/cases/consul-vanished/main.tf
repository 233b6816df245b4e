terraform {
  required_providers {
    consul = { source = "registry.terraform.io/hashicorp/consul", version = "2.23.0" }
  }
}

provider "consul" {
  address    = "127.0.0.1:8601" # a proxy in front of Consul that plays a lagging follower
  datacenter = "dc1"
}

resource "consul_acl_policy" "read" {
  name  = "read"
  rules = "acl = \"read\""
}
