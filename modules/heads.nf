// Where staging a file means copying it, as to and from S3, the tasks that read only its start get only its head.

def isCopied(path) {
    return [path, workflow.workDir].any { place -> place.scheme != 'file' }
}

// A folder in the work directory that is the same for the same files, so that -resume knows it.
def folderFor(files) {
    return workflow.workDir.resolve('heads/' + files.collect { path -> "${path.toUriString()} ${path.size()} ${java.nio.file.Files.getLastModifiedTime(path)}" }.join('\n').md5())
}

def saveHead(path, bytes, head) {
    // bzip2 yields nothing before the end of a block of up to 900 kB.
    def wanted = Math.min(path.size(), bytes + (path.name.endsWith('.bz2') ? 1000000L : 0L)) as Integer
    if (!head.exists() || head.size() != wanted) {
        head.parent.mkdirs()
        head.bytes = path.withInputStream { stream -> stream.readNBytes(wanted) }
    }
    return head
}

// A sheet as it is; a folder with the heads of its files of reads, under their own names.
def listingOf(input) {
    if (!input.isDirectory() || !isCopied(input)) {
        return input
    }
    def files = filesBelow(input, 4).findAll { path -> path.name =~ /(?i)\.(f(ast)?q|sra|bam|cram)/ }
    def copy = folderFor(files).resolve("listing/${input.name}")
    copy.mkdirs()
    files.each { path -> saveHead(path, 64000L, copy.resolve(input.relativize(path).toString())) }
    return copy
}

// Enough to tell the samples: the head of a sheet or a matrix, or a folder's files, empty but for the heads of tables.
def outlineOf(input) {
    def files = input.isDirectory() ? filesBelow(input, 8) : [input]
    def copy = folderFor(files).resolve("outline/${input.name}")
    files.each { path ->
        def isRead = path == input || path.name =~ /(?i)\.(csv|tsv|txt|tab|dge|st|counts?)(\.\w+)?$/
        saveHead(path, isRead ? 5000000L : 0L, path == input ? copy : copy.resolve(input.relativize(path).toString()))
    }
    return copy
}

def filesBelow(folder, depth) {
    return folder.list().sort().collect { name -> folder.resolve(name) }.collectMany { path -> !path.isDirectory() ? [path] : depth > 1 ? filesBelow(path, depth - 1) : [] }
}

// The files of reads and [], or their heads and a list of their whole sizes. Of BAM files, the first's header is read.
def headsOf(files, bam) {
    // FTP, for one, tells no sizes.
    if (!files.any { path -> isCopied(path) } || files.any { path -> path.size() < 0 }) {
        return [files, []]
    }
    def folder = folderFor(files)
    def bytes = bam ? 1L : Math.max(128000L, Math.min(8000000L, 1000000000L.intdiv(files.size())))
    def heads = files.withIndex().collect { path, i -> bam && i == 0 ? path : saveHead(path, bytes, folder.resolve("head${i}")) }
    def sizes = folder.resolve('sizes.json')
    def text = files.collect { path -> path.size() }.toString()
    if (!sizes.exists() || sizes.text != text) {
        folder.mkdirs()
        sizes.text = text
    }
    return [heads, sizes]
}
