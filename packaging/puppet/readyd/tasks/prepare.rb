#!/usr/bin/env -S PATH=/opt/puppetlabs/puppet/bin:${PATH} ruby
# frozen_string_literal: true

require_relative '../lib/puppet_x/readyd/task'

PuppetX::Readyd::Task.run('prepare')
