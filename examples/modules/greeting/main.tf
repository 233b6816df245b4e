terraform {
  required_providers {
    random = { source = "hashicorp/random", version = "~> 3.6" }
  }
}

variable "salutation" {
  description = "The first word of the greeting."
  type        = string
}

resource "random_pet" "name" {
  separator = " "
}

output "greeting" {
  value = "${var.salutation}, ${random_pet.name.id}!"
}
