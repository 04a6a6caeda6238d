"""What tests of every kind share: real servers, a raw client, and waiting."""
