// Copying results to --outdir. Unlike publishDir, this never leaves half a file under its final name.
include { parsed } from './parameters.nf'

def partialOf(target) {
    return target.resolveSibling(".partial-${target.name}")
}

// Copy these files from one folder to another, and give them their names only when all have arrived.
def place(names, from, outdir) {
    def targets = names.collect { name -> outdir.resolve(name) }
    try {
        targets.each { target -> target.parent.mkdirs() }
        names.each { name -> from.resolve(name).copyTo(partialOf(outdir.resolve(name))) }
        targets.each { target -> partialOf(target).moveTo(target) }
    }
    catch (IOException e) {
        targets.each { target -> partialOf(target).delete() }
        error("Could not write to ${outdir}: ${e.message.split(': ').last()}. Free some space or choose another --outdir, and run again with -resume.")
    }
}

def filesOf(record) {
    return parsed(record).files
}

// A record of the output folder, or null for a file of the user's that lies among them.
def recordAt(path) {
    try {
        def record = parsed(path)
        return record instanceof Map && record.keySet().containsAll(['format', 'version', 'parameters', 'files']) ? record : null
    }
    catch (Exception _e) {
        return null
    }
}

// Whether a file is still as this record says that eqcell wrote it. Format 1 kept no sizes.
def wrote(record, outdir, name) {
    def path = outdir.resolve(name)
    if (!path.isFile() || record.format == 1) {
        return path.isFile() && name in record.files
    }
    return record.sizes[name] == path.size() && (!record.checksums?.get(name) || record.checksums[name] == path.bytes.sha256())
}

// The records in the output folder, by their files' names.
def recordsIn(outdir) {
    def info = outdir.resolve('info')
    def names = (info.exists() ? info.list().toList() : []).findAll { name -> name.endsWith('.json') }
    return names.collectEntries { name -> [name, recordAt(info.resolve(name))] }.findAll { _name, record -> record }
}

// Stop if a file of one of these names is an input, or is there and not as eqcell wrote it.
def checkFree(names, outdir, inputs) {
    def earlier = recordsIn(outdir)
    names.each { name ->
        def path = outdir.resolve(name)
        def isInput = path.normalize() in inputs
        if (isInput || path.exists() && !earlier.any { own, record -> name == "info/${own}" || wrote(record, outdir, name) }) {
            error("${path} is ${isInput ? 'an input' : 'not a file as eqcell wrote it'}, and a result would replace it. Move it or choose another --outdir, and run again with -resume.")
        }
    }
}

// Publish some records of one task with their files, and say their alerts. The rules are those of io/results.py: a file
// is replaced or removed only if eqcell wrote it and it is no input, and counts from reads are never removed.
def publish(records, outdir, inputs) {
    def earlier = recordsIn(outdir)
    def isInput = { name -> outdir.resolve(name).normalize() in inputs }
    def files = records.collectMany { record -> filesOf(record) }.unique()
    if (records*.name == ['keep.json'] && files.any(isInput)) {
        return records // a copy of the input, where that lies already
    }
    def names = files + records.collect { record -> "info/${record.name}".toString() }
    checkFree(names, outdir, inputs)
    if ('tcc.h5ad' in files && earlier['merge.json'] && !outdir.resolve('raw/tcc.h5ad').exists()) {
        error("${outdir.resolve('tcc.h5ad')} holds the only counts of its reads. Choose another --outdir, and run again with -resume.")
    }
    def listed = files + earlier.findAll { name, _record -> !(name in records*.name) }.collectMany { _name, record -> record.files }
    def outdated = earlier.subMap(records*.name).values().collectMany { record ->
        (record.files - listed - ['tcc.h5ad', 'raw/tcc.h5ad', 'raw/genes.h5ad']).findAll { name -> wrote(record, outdir, name) && !isInput.call(name) }
    }
    place(names, records[0].parent.parent, outdir)
    outdated.each { name -> outdir.resolve(name).delete() }
    records.each { record -> parsed(record).alerts.each { alert -> log.warn(alert) } }
    if ('report.html' in files) {
        log.info("The report is ${outdir.resolve('report.html').toUriString()}")
    }
    return records
}

def describeRun(given, outdir) {
    def run = [
        parameters: given,
        command: workflow.commandLine,
        profile: workflow.profile,
        nextflow: nextflow.version.toString(),
        commit: workflow.commitId,
    ]
    outdir.resolve('pipeline').mkdirs()
    outdir.resolve('pipeline/run.json').text = groovy.json.JsonOutput.prettyPrint(groovy.json.JsonOutput.toJson(run))
}
