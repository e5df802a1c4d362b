//go:build e2e || bench || soak

package lab

import (
	"context"
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
)

// Galera is a MariaDB Galera cluster. Each member listens on port 3306 and on a
// socket. The account "probe", with the password "probe-secret", may log in
// from anywhere and has no privileges.
type Galera struct {
	// Members[i] is member i's latest process.
	Members []*Process

	nodes []*Node
	dir   string
	pools []*sql.DB
	owner testing.TB
}

const galeraConfig = `[mysqld]
user = mysql
datadir = %[1]s
tmpdir = %[1]s.tmp
socket = %[1]s.sock
skip-name-resolve
binlog_format = ROW
innodb_autoinc_lock_mode = 2
innodb_buffer_pool_size = 32M
innodb_log_file_size = 8M
innodb_flush_log_at_trx_commit = 2
wsrep_on = ON
wsrep_provider = /usr/lib/galera/libgalera_smm.so
wsrep_provider_options = "gcache.size=32M;%[4]s"
wsrep_cluster_name = shop
wsrep_cluster_address = gcomm://%[3]s
wsrep_node_address = %[2]s
wsrep_node_name = db-%[2]s
wsrep_sst_method = rsync
`

// StartGalera starts a member on each of the nodes, which belong to a [Network],
// and returns once all are synced. options are added to wsrep_provider_options.
func StartGalera(t testing.TB, nodes []*Node, options ...string) *Galera {
	t.Helper()
	g := &Galera{nodes: nodes, dir: Dir(t), owner: t, Members: make([]*Process, len(nodes))}
	var addresses []string
	for _, n := range nodes {
		addresses = append(addresses, n.IP)
	}
	Host().Run(t, "chown", "mysql:", g.dir).Expect(t, 0)
	for i, n := range nodes {
		Host().Run(t, As("mysql", "mkdir", g.DataDir(i), g.DataDir(i)+".tmp")...).Expect(t, 0)
		WriteFile(t, g.DataDir(i)+".cnf", fmt.Sprintf(galeraConfig, g.DataDir(i), n.IP, strings.Join(addresses, ","), strings.Join(options, ";")))
		g.pools = append(g.pools, openRoot(t, g.Socket(i)))
	}
	nodes[0].Run(t, "mariadb-install-db", "--no-defaults", "--user=mysql", "--datadir="+g.DataDir(0), "--tmpdir="+g.DataDir(0)+".tmp",
		"--innodb-log-file-size=8M", "--skip-test-db", "--skip-name-resolve").Expect(t, 0)
	g.Start(0, "--wsrep-new-cluster")
	g.Await(t, 0)
	g.Exec(t, 0, "CREATE USER probe IDENTIFIED BY 'probe-secret'")
	for i := 1; i < len(nodes); i++ {
		g.Start(i)
		g.Await(t, i)
	}
	g.Await(t, 0) // it may still be a donor
	return g
}

func openRoot(t testing.TB, socket string) *sql.DB {
	t.Helper()
	c := mysql.NewConfig()
	c.User, c.Net, c.Addr, c.Logger = "root", "unix", socket, &mysql.NopLogger{}
	connector, err := mysql.NewConnector(c)
	must(t, err)
	db := sql.OpenDB(connector)
	t.Cleanup(func() { db.Close() })
	return db
}

// DataDir returns member i's data folder.
func (g *Galera) DataDir(i int) string { return filepath.Join(g.dir, fmt.Sprintf("db%d", i+1)) }

// Socket returns the path of member i's socket.
func (g *Galera) Socket(i int) string { return g.DataDir(i) + ".sock" }

// DB returns root's connections to member i. They outlast its restarts.
func (g *Galera) DB(i int) *sql.DB { return g.pools[i] }

// Start starts member i again, with flags for mariadbd. It does not wait.
func (g *Galera) Start(i int, flags ...string) {
	g.Members[i] = g.nodes[i].Start(g.owner, append([]string{"mariadbd", "--defaults-file=" + g.DataDir(i) + ".cnf"}, flags...)...)
}

// Await waits until member i is synced.
func (g *Galera) Await(t testing.TB, i int) {
	t.Helper()
	Eventually(t, "MariaDB to be synced", func() error {
		if !g.Members[i].Running() {
			t.Fatalf("MariaDB ended with %s", g.Members[i].Wait(t))
		}
		state, err := g.Status(i, "wsrep_local_state_comment")
		if err == nil && state != "Synced" {
			return fmt.Errorf("it is %s", state)
		}
		return err
	})
}

// Status returns one of member i's status variables.
func (g *Galera) Status(i int, name string) (value string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	err = g.pools[i].QueryRowContext(ctx, "SHOW GLOBAL STATUS LIKE '"+name+"'").Scan(&name, &value)
	return value, err
}

// Exec runs a statement as root on member i.
func (g *Galera) Exec(t testing.TB, i int, statement string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	if _, err := g.pools[i].ExecContext(ctx, statement); err != nil {
		t.Fatalf("%s: %v", statement, err)
	}
}
