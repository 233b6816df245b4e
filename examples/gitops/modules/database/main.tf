variable "network_id" {
  type = string
}

resource "random_pet" "database" {
  keepers = { network = var.network_id }
}

resource "random_password" "admin" {
  length = 24
}

output "host" {
  value = "${random_pet.database.id}.${var.network_id}.example.com"
}

output "password" {
  value     = random_password.admin.result
  sensitive = true
}
