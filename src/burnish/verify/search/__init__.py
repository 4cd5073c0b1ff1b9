"""The untrusted search for a certificate. A fault here can lose a proof, and never make one."""
