resource "random_id" "network" {
  prefix      = "net-"
  byte_length = 4
}

output "id" {
  value = random_id.network.hex
}
