# frozen_string_literal: true

require_relative '../readyd'

Puppet::Type.type(:readyd_begin).provide(:cli, parent: Puppet::Provider::Readyd) do
  desc 'Runs `readyd begin`.'

  def deployment
    id = statement['deployment'].to_s
    id.empty? ? :absent : id
  end

  def deployment=(_id)
    start(if_new: true)
  end

  def start_over
    start(if_new: false) unless @started
  end

  private

  def start(if_new:)
    @started = true
    run!('begin', resource[:role], deployment: resource.should(:deployment), deadline: resource[:deadline], if_new: if_new)
  end
end
