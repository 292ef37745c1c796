#!/usr/bin/env nextflow

include { checkParameters ; codeDigest ; givenOf ; helpText ; jobOf ; pathOf ; pathsOf ; quoted ; schema ; schemaFile ; taskOf } from './modules/parameters.nf'
include { checkFree ; describeRun ; filesOf ; publish } from './modules/publish.nf'
include { READS } from './modules/reads.nf'
include { LOAD } from './modules/load.nf'
include { MARKERS } from './modules/markers.nf'
include { ISOFORMS } from './modules/isoforms.nf'
include { CHECK_OPTIONS ; CHECK_OPTIONS as CHECK_DESIGN } from './modules/options.nf'
include { ASSEMBLE ; STEP as AMBIENT ; STEP as CLUSTER ; STEP as ANNOTATE ; STEP as COMPARE ; STEP as QUANTIFY ; STEP as EVALUATE } from './modules/step.nf'

// One list of the files that these channels carry, in an order that -resume knows again.
def together(channels) {
    return channels.inject { all, one -> all.mix(one) }.collect(sort: { path -> path.name })
}

// The same list, once a signal has come. If none does, a process that waits for it is not run.
def after(signal, files) {
    return signal.combine(files).map { all -> all.tail() }.first()
}

workflow EQCELL {
    take:
    given // the checked parameters, as text

    main:
    def code = codeDigest(false)
    def analysis = schema().values().findAll { spec -> !spec.readsOnly }.collectMany { spec -> spec.stages ?: [] }
    def everything = given.findAll { name, _value -> !schema()[name].readsOnly && name != 'shards' }
    def options = taskOf(everything, code, analysis)
    def inputs = given.input ? [pathOf(given.input)] : pathsOf(given.counts, schema().counts)

    // No work starts until the options have been checked, and no step until they have been held to the cells.
    if (given.input) {
        READS(inputs[0], taskOf(given, code, ['index']), pathOf(given.barcodes), jobOf(given, code, ['check']), options, jobOf(given, code, []))
    }
    LOAD(given.input ? READS.out.raw.map { raw -> [raw] } : CHECK_OPTIONS([], options).map { _ok -> inputs }, taskOf(given, code, ['load', 'quality']))
    def loaded = after(CHECK_DESIGN(LOAD.out.loaded, options), LOAD.out.loaded)
    // tcc.h5ad, or nothing for a study of genes
    def classes = LOAD.out.info.filter { record -> 'tcc.h5ad' in filesOf(record) }.map { record -> record.parent.resolveSibling('tcc.h5ad') }

    // Isoforms need classes, and a comparison a condition. Without those, ASSEMBLE records why the step was skipped.
    def ambient = AMBIENT(loaded, taskOf(given, code, ['ambient']))
    def markers = MARKERS(together([loaded, ambient]), taskOf(given, code, ['markers']))
    def cluster = CLUSTER(together([loaded, ambient]), taskOf(given, code, ['cluster']))
    def annotate = ANNOTATE(together([loaded, ambient, cluster]), taskOf(given, code, ['annotate']))
    def isoforms = ISOFORMS(after(classes, given.groups in ['cluster', 'subcluster'] ? together([loaded, cluster]) : loaded), taskOf(given, code, ['isoforms']))
    def compare = given.condition ? COMPARE(together([loaded, ambient, cluster, annotate]), taskOf(given, code, ['compare'])) : channel.empty()
    def quantify = QUANTIFY(together([loaded, cluster]), taskOf(given, code, ['quantify']))
    def evaluate = EVALUATE(together([loaded, ambient, cluster, markers]), taskOf(given, code, ['evaluate']))

    // Each stage's record lists the files that it made.
    def earlier = (given.input ? READS.out.info : channel.empty()).mix(LOAD.out.info).flatten()
    ASSEMBLE(
        together([loaded, ambient, cluster, annotate, markers, isoforms, compare, quantify, evaluate]),
        earlier.toSortedList { a, b -> a.name <=> b.name },
        classes.toList(),
        quoted(inputs.take(3)*.name.join(', ')),
        taskOf(everything, codeDigest(true), analysis),
    )
    records = earlier.map { record -> [record] }.mix(ASSEMBLE.out.info.map { records -> [records].flatten() })

    emit:
    records // in lists that are to appear together
}

workflow {
    def given = givenOf(params)
    if (given.help) {
        log.info(helpText())
    }
    else {
        checkParameters(given)
        // A stub run's empty files must not replace results.
        def outdir = workflow.stubRun ? pathOf(given.outdir).resolve('stub') : pathOf(given.outdir)
        def inputs = given.findAll { name, _value -> schema()[name].exists }.collectMany { name, value -> pathsOf(value, schema()[name]) }
        // Of the inputs, only study.h5ad is sure to be replaced; another result's step may be skipped.
        def results = schemaFile().results
        checkFree(['study.h5ad'], outdir, inputs*.normalize())
        checkFree(results.analysis + (given.input ? results.counting : []), outdir, [])
        describeRun(given, outdir)
        // Nextflow's own report of a task is long, so a refusal is said again as the last line.
        def run = workflow
        workflow.onComplete = {
            if (run.exitStatus == 2) {
                log.error(run.errorMessage.split('(?m)^Error: ').last().trim())
            }
        }
        // Not subscribe, which would hide the message of an error.
        EQCELL(given).map { records -> publish(records, outdir, inputs*.normalize()) }
    }
}
