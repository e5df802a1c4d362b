# @summary Joins a resource's typed parameters with its pass-through settings.
# @api private
#
# @param typed The parameters, undef where not given.
# @param settings The keys that the module does not know.
# @return The keys of both. A key that both set fails the compilation.
function readyd::settings(Readyd::Table $typed, Readyd::Table $settings) >> Readyd::Table {
  $given = $typed.filter |String $key, Any $value| { $value =~ NotUndef }
  # Other keys that are undef stay, so that the node can warn of them.
  $others = $settings.filter |String $key, Any $value| { $value =~ NotUndef or !($key in $given) }
  $others.keys.each |String $key| {
    if $key in $given {
      fail("'${key}' is given both as a parameter and in settings; keep one")
    }
  }
  $given + $others
}
