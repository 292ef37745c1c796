// The parameters, as nextflow_schema.json describes them: checking them, explaining them, and passing them to stages.

def parsed(json) {
    return new groovy.json.JsonSlurper().parseText(json.getText('UTF-8'))
}

def schemaFile() {
    return parsed(projectDir.resolve('nextflow_schema.json'))
}

def groups() {
    return schemaFile()['$defs'].values()
}

def schema() {
    return groups().collectEntries { group -> group["properties"] }
}

def flagOf(name) {
    return '--' + name.replaceAll('([A-Z])', '-$1').toLowerCase()
}

def helpText() {
    def sections = groups().collect { group ->
        def lines = group['properties'].collect { name, spec ->
            def choices = spec['enum'] ? " (${spec['enum'].join(', ')})" : ''
            def usual = spec['default'] == null ? '' : " [${spec['default']}]"
            "  ${flagOf(name).padRight(19)}${spec.description}${choices}${usual}"
        }
        "${group.title}\n${lines.join('\n')}"
    }
    return """\
        |${workflow.manifest.description}
        |
        |  eqcell run --input samples.csv --protocol 10xv3 --genome genome.fa.gz --gtf genes.gtf.gz
        |  eqcell run --counts matrices.csv
        |  eqcell run -profile test
        |
        |`nextflow run` on the repository takes the same flags. -resume carries on after a stop or a change.
        |Profiles, which combine with commas: docker, podman, apptainer, slurm, awsbatch, gpu, test.
        |
        |${sections.join('\n\n')}""".stripMargin()
}

// The given parameters as text, however the engine typed them; a switch that is off is left out, and
// --no-doublets is --doublets false.
def givenOf(parameters) {
    def specs = schema()
    return parameters
        .findAll { _name, value -> value != null && value.toString() != '' }
        .collectEntries { name, value ->
            def negated = specs.find { _known, spec -> spec.negation == flagOf(name) }
            negated ? [negated.key, (value.toString() != 'true').toString()] : [name, value.toString()]
        }
        .findAll { name, value -> !(specs[name]?.type == 'boolean' && !specs[name].negation && value == 'false') }
}

def pathOf(value) {
    return value ? file(value, glob: false) : []
}

// A parameter that takes several files has them between commas.
def pathsOf(value, spec) {
    return spec.many && (value.contains('://') || !pathOf(value).exists()) ? value.tokenize(',').collect { name -> pathOf(name.trim()) } : [pathOf(value)]
}

def faultOfPath(path) {
    if (path.toString().contains('$')) {
        return 'has a $ in its path, which Nextflow cannot hand to a task. Rename it, or link to it from another path.'
    }
    return path.exists() ? null : 'does not exist. Check the path.'
}

def faultOf(name, value, specs) {
    def spec = specs[name]
    def flag = flagOf(name)
    if (!spec) {
        def nearest = specs.keySet().toList().closest(name) ?: specs.keySet().findAll { known -> known.contains(name) || name.contains(known) && known.size() > 1 }
        return "${flag} is not a parameter. " + (nearest ? "Did you mean ${flagOf(nearest.first())}?" : '--help lists them.')
    }
    if (spec.type == 'boolean') {
        return value in ['true', 'false'] ? null : "${flag} takes no value, or true or false, but got '${value}'."
    }
    if (value == 'true') {
        return "${flag} needs a value."
    }
    if (spec.type == 'integer' && !(value.isInteger() && value.toInteger() >= (spec.minimum ?: 0))) {
        return "${flag} must be a whole number from ${spec.minimum}, not '${value}'."
    }
    if (spec.type == 'number' && !value.isNumber()) {
        return "${flag} must be a number, not '${value}'."
    }
    if (spec.maximum && !(value.toBigDecimal() >= spec.minimum && value.toBigDecimal() <= spec.maximum)) {
        return "${flag} must lie from ${spec.minimum} to ${spec.maximum}, not ${value}."
    }
    if (spec['enum'] && !(value in spec['enum'])) {
        return "${flag} must be one of ${spec['enum'].join(', ')}, not '${value}'."
    }
    def wrong = spec.exists ? pathsOf(value, spec).find { path -> faultOfPath(path) } : null
    return wrong == null ? null : "${flag}: ${spec.many ? wrong : value} ${faultOfPath(wrong)}"
}

// Stop with every fault at once, before any task starts.
def checkParameters(given) {
    def specs = schema()
    def profiles = workflow.profile.tokenize(',')
    def faults = given.collect { name, value -> faultOf(name, value, specs) }.findAll()
    if (!faults && !given.input == !given.counts) {
        faults << 'Give either --input, for reads, or --counts, for a matrix. --help lists the parameters.'
    }
    if (given.counts) {
        faults += given.keySet().findAll { name -> specs[name]?.readsOnly }.collect { name -> "${flagOf(name)} is for reads, and does nothing with --counts. Leave it out." }
    }
    if (!given.container && profiles.intersect(['docker', 'podman', 'apptainer', 'awsbatch'])) {
        faults << 'This profile needs --container, the image to run in. `make image` builds it: see docs/running.md.'
    }
    if ('awsbatch' in profiles && !given.queue) {
        faults << 'awsbatch needs --queue, the name of a job queue.'
    }
    if ('awsbatch' in profiles && !given.bucket?.startsWith('s3://')) {
        faults << 'awsbatch needs --bucket, an s3:// folder to work in.'
    }
    if (faults) {
        error(faults.join('\n'))
    }
}

// A digest of the package, which -resume cannot see by itself: beside a checkout, or around an installed pipeline.
// Only the last task depends on the page's code, and only it is given `withPage`.
def codeDigest(withPage) {
    def checkout = projectDir.resolve('src/eqcell')
    def root = checkout.exists() ? checkout : projectDir.parent
    def sources = java.nio.file.Files.walk(root).toList().findAll { path -> path.name =~ /\.(py|tsv|csv|html|css|js)$/ }
    def used = sources.findAll { path -> withPage || !(root.relativize(path).toString() =~ /^(report|pl)\/|\/report[^\/]*\.py$/) }
    return used.sort().collect { path -> "${root.relativize(path)} ${path.bytes.md5()}" }.join('\n').md5()
}

// What a process needs beside its files: the digest, and the quoted flags of these stages and no others, so that a
// changed parameter repeats only the tasks that take it. Parameters that name files are left to the process.
def jobOf(given, code, stages) {
    def flags = stages.collectEntries { stage ->
        [stage, takenBy(given, [stage]).findAll { _name, spec -> !spec.exists }.collect { name, spec -> wordsOf(name, spec, given[name]) }.join(' ')]
    }
    return [code: code, flags: flags]
}

// The same for a task of the analysis, as [job, files]. It stages the files as file01/, file02/ and so on.
def taskOf(given, code, stages) {
    def own = takenBy(given, stages)
    def named = own.findAll { _name, spec -> spec.exists }.collectMany { name, spec -> pathsOf(given[name], spec).collect { path -> [name, path] } }
    def words = own.findAll { _name, spec -> !spec.exists }.collect { name, spec -> wordsOf(name, spec, given[name]) }
    words += named.withIndex().collect { pair, i -> "${flagOf(pair[0])} file${"${i + 1}".padLeft(2, '0')}/*" }
    return [[code: code, flags: words.join(' ')], named.collect { pair -> pair[1] }]
}

def takenBy(given, stages) {
    return schema().findAll { name, spec -> stages.intersect(spec.stages ?: []) && given.containsKey(name) }
}

def wordsOf(name, spec, value) {
    if (spec.type == 'boolean') {
        return value == 'true' ? flagOf(name) : spec.negation
    }
    return "${flagOf(name)}=${quoted(value)}"
}

// Text as one word of a shell command.
def quoted(text) {
    return "'${text.replace("'", "'\\''")}'"
}
