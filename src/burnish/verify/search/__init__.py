"""The untrusted search for a certificate. A bug here can lose a proof, and never make one."""
