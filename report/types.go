package report

import "github.com/readyd/readyd/config"

// types lists every report type. Each function reads the type's keys, sets the
// report's Sender and Destination, and changes the defaults that do not suit it.
func types() map[string]func(*config.Table, *Report) {
	return map[string]func(*config.Table, *Report){
		"etcd":    newEtcd,
		"exec":    newExec,
		"facter":  newFacter,
		"file":    newFile,
		"foreman": newForeman,
		"webhook": newWebhook,
	}
}
