package config

// AgentHelp describes [agent].
func AgentHelp() Help {
	return Help{
		About: "The listener, the node's name and key, and the log.",
		Example: `listen = ":7323"
labels = { rack = "r4" }`,
		Keys: map[string]string{
			"listen":      "Where the read-only HTTP listener is: `\":7323\"` for all addresses, `\"\"` for none.",
			"tls":         "`{ cert = \"FILE\", key = \"FILE\" }` serves HTTPS; with `ca`, clients need a certificate that it signed.",
			"token":       "What readers must send as `Authorization: Bearer`.",
			"name":        "The node's name in its statements.",
			"labels":      "Names and text that are copied into every statement.",
			"key":         "The private key of `certificate`.",
			"certificate": "A host certificate to sign with, in place of the node's own Ed25519 key.",
			"log_level":   "How much is logged; what probes print is logged only at `debug`.",
		},
		Defaults: map[string]string{"name": "the certificate's name, or the host name"},
	}
}

// RoleHelp describes [role.NAME].
func RoleHelp() Help {
	return Help{
		About: "Something that this node does, with one verdict. It needs a probe that is not `optional`, and whose phase is `always`.",
		Example: `trial = "2m"
notice = "4s"`,
		Keys: map[string]string{
			"deadline":    "The time to become ready after a `begin`, a `release`, an edit, a reboot or the first load.",
			"settle":      "How long the role must pass without a break; unless it is set, each probe must also pass about 20 runs, as far as half the deadline allows.",
			"grace":       "The time to recover after a break in a ready role.",
			"flap_limit":  "This many such breaks within `flap_window` fail the role; 0 turns that off.",
			"flap_window": "The time within which `flap_limit` counts breaks.",
			"requires":    "Roles on this node that must be ready first; for other nodes, use a `peers` probe.",
			"trial":       "How long a deployment that has settled must carry traffic before it is ready.",
			"latch":       "A deployment that failed without ever being ready stays failed until the next `begin`.",
			"notice":      "How long a load balancer needs to see a hold.",
			"ports":       "After `notice`, wait until no client is connected to these TCP ports.",
			"linger":      "The longest wait for clients to leave `ports`.",
		},
		Defaults: map[string]string{"trial": "none", "notice": "none"},
	}
}

// TLSHelp describes the table that a tls key may hold.
func TLSHelp() Help {
	return Help{
		About:   "`tls = true` trusts the system's CAs, as an `https://` URL does. A table says more. Its files are read again when they change.",
		Example: `tls = { ca = "/etc/shop/ca.pem", valid_for = "14d" }`,
		Keys: map[string]string{
			"ca":          "A PEM file of the CAs to trust in place of the system's.",
			"cert":        "A client certificate.",
			"key":         "The private key of `cert`.",
			"server_name": "The name that the server's certificate must have among its alternative names.",
			"any_name":    "Check only that `ca` signed the certificate, as for the nameless one that MySQL generates.",
			"insecure":    "Accept any certificate, and also TLS 1.0, TLS 1.1 and RSA key exchange.",
			"valid_for":   "Every certificate of the chain must last this much longer, even under `insecure`.",
			"same_as":     "A PEM or DER file with the certificate that must be served, which catches a renewal with no reload.",
		},
		Defaults: map[string]string{"server_name": "the address's host"},
	}
}
