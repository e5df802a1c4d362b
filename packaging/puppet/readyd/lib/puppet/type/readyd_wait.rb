# frozen_string_literal: true

require_relative '../../puppet_x/readyd/type_helpers'

Puppet::Type.newtype(:readyd_wait) do
  helpers = PuppetX::Readyd::TypeHelpers
  extend helpers

  @doc = <<~DOC
    A gate: on every run it waits for fresh evidence that a role is ready, or
    fails, so that what depends on it is skipped. Passing is not a change.

    It comes after all that does not depend on it. A gate on this node requires the
    services, begins and marks of the role, and of the roles that it requires.

        readyd_wait { 'web': timeout => '2m', before => Exec['join the pool'] }
  DOC

  newparam(:name, namevar: true) { desc 'The role, unless that is given as a parameter.' }
  text_param(:role, helpers::NAME, 'The role.').defaultto { @resource[:name] }
  text_param :deployment, helpers::DEPLOYMENT, "Accept no other one. Defaults to the role's `readyd_begin`."
  text_param :timeout, helpers::DURATION, "How long to wait; by default, long enough for the role's deadline, settle and trial."
  text_param :max_age, helpers::DURATION, 'Accept evidence this old.'
  flag_param :fail_fast, 'Fail at once if the role has already failed.'
  text_param :nodes, helpers::TEXT, 'Ask these nodes instead of this one.', list: true
  text_param :nodes_file, helpers::TEXT, 'A file that lists such nodes.'
  text_param :count, helpers::COUNT, 'How many of them must be ready; all by default.'
  text_param :agree, helpers::TEXT, 'Each PROBE.VALUE that they must share.', list: true
  text_param :trust, helpers::TEXT, 'Files or folders with their keys or CA.', list: true
  flag_param :match_names, 'If false, any trusted node may answer for another.'
  flag_param :insecure, 'Accept any key.'
  text_param :token_file, helpers::TEXT, 'A file with the token that they ask for.'
  flag_param :tls, 'Reach them over TLS. Each `tls_` parameter implies it.'
  text_param :tls_ca, helpers::TEXT, "A file with the CAs of their TLS certificates, if not the system's."
  text_param :tls_cert, helpers::TEXT, 'A client certificate to show.'
  text_param :tls_key, helpers::TEXT, "That certificate's key."
  text_param :tls_server_name, helpers::TEXT, "The name to expect in TLS certificates, if not each node's own."
  flag_param :tls_insecure, 'Accept any TLS certificate; statements are still verified.'
  flag_param :implied, 'Private: a `readyd_begin` has brought this gate.'
  agent_params

  newproperty(:state) do
    desc 'Always `ready`.'
    newvalues :ready
    defaultto :ready
  end

  validate do
    raise ArgumentError, 'nodes is empty; name some, or leave it out to ask this node' if self[:nodes] == []
  end

  comes_after do |declared, resource|
    roles = resource.remote? ? [] : declared.with_required(resource[:role])
    declared.agent + declared.services(roles) + declared.begins(roles) + declared.marks(roles)
  end

  def remote?
    !(self[:nodes] || self[:nodes_file]).nil?
  end
end
