# frozen_string_literal: true

require 'fileutils'
require 'tempfile'
require_relative '../readyd'
require_relative '../../../puppet_x/readyd/staging'

Puppet::Type.type(:readyd_config).provide(:cli, parent: Puppet::Provider::Readyd) do
  desc 'Runs `readyd validate` on a staged copy, writes the drop-in, and runs `readyd reload`.'

  # Even with the right text on disk the agent is asked to reload, which disturbs
  # no unchanged role: an earlier run may have been killed before it got that far.
  def state
    @earlier = File.file?(path) ? File.binread(path) : nil
    check_staged
    @changes = drop_in.changes_from(@earlier.to_s)
    return :outdated unless @earlier == drop_in.text.b
    return :current if resource.noop?

    @changes = reload.slice('added', 'changed', 'removed').transform_keys { |verb| "the agent #{verb}" }
    @changes.values.all?(&:empty?) ? :current : :not_loaded
  end

  def state=(_current)
    return if @earlier == drop_in.text.b

    write(drop_in.text)
    begin
      reload
    rescue StandardError
      @earlier ? write(@earlier) : File.delete(path)
      raise
    end
  end

  def summary
    parts = @changes.reject { |_, names| names.empty? }.map { |verb, names| "#{verb} #{names.join(', ')}" }
    parts.empty? ? "wrote #{path}" : parts.join('; ')
  end

  private

  def path
    File.expand_path(resource[:path])
  end

  def check_staged
    PuppetX::Readyd::Staging.with(path, drop_in.text) do |stage|
      result = cli.run('validate', config: stage)
      next if result.success?

      mistakes = result.json&.fetch('errors', nil)&.join("\n") || result.complaint
      refuse("the configuration is not valid, and nothing was changed:\n#{mistakes.gsub(stage) { File.dirname(File.dirname(path)) }}")
    end
  rescue PuppetX::Readyd::Cli::Missing
    raise unless resource.noop?
  end

  # An agent that is not running reads the files when it starts.
  def reload
    result = cli.run('reload')
    return {} if result.agent_absent?

    result.success? ? result.json : refuse("the agent did not take the configuration:\n#{result.complaint}")
  end

  # The agent skips dot files, so it never reads half of one.
  def write(text)
    folder = File.dirname(path)
    FileUtils.mkdir_p(folder, mode: 0o755)
    Tempfile.create('.puppet', folder, binmode: true) do |file|
      file.write(text)
      file.fsync
      FileUtils.chown(resource[:owner], nil, file.path)
      File.rename(file.path, path)
    end
  end
end
