# Every module of Node 24 and its exports: those that dsh has, and those that throw when they are used.
# Tests hold this list to the modules here, and to real Node.
assert:
  has: AssertionError deepEqual deepStrictEqual doesNotMatch equal fail ifError match notDeepEqual notDeepStrictEqual
    notEqual notStrictEqual ok strict strictEqual
  lacks: Assert CallTracker doesNotReject doesNotThrow partialDeepStrictEqual rejects throws
assert/strict:
  has: AssertionError deepEqual deepStrictEqual doesNotMatch equal fail ifError match notDeepEqual notDeepStrictEqual
    notEqual notStrictEqual ok strict strictEqual
  lacks: Assert CallTracker doesNotReject doesNotThrow partialDeepStrictEqual rejects throws
async_hooks:
  lacks: AsyncLocalStorage AsyncResource asyncWrapProviders createHook executionAsyncId executionAsyncResource
    triggerAsyncId
buffer:
  has: Buffer atob btoa constants isAscii isUtf8 kMaxLength kStringMaxLength
  lacks: Blob File INSPECT_MAX_BYTES SlowBuffer resolveObjectURL transcode
child_process:
  has: ChildProcess exec execFile execFileSync execSync spawn spawnSync
  lacks: fork
cluster:
  lacks: SCHED_NONE SCHED_RR Worker disconnect fork isMaster isPrimary isWorker schedulingPolicy settings setupMaster
    setupPrimary workers
console:
  lacks: Console assert clear context count countReset createTask debug dir dirxml error group groupCollapsed groupEnd
    info log profile profileEnd table time timeEnd timeLog timeStamp trace warn
constants:
  has: COPYFILE_EXCL COPYFILE_FICLONE F_OK O_APPEND O_CREAT O_EXCL O_RDONLY O_RDWR O_TRUNC O_WRONLY R_OK S_IFBLK S_IFCHR
    S_IFDIR S_IFIFO S_IFLNK S_IFMT S_IFREG S_IFSOCK S_IRGRP S_IROTH S_IRUSR S_IRWXG S_IRWXO S_IRWXU S_IWGRP S_IWOTH
    S_IWUSR S_IXGRP S_IXOTH S_IXUSR W_OK X_OK
  lacks: COPYFILE_FICLONE_FORCE DH_CHECK_P_NOT_PRIME DH_CHECK_P_NOT_SAFE_PRIME DH_NOT_SUITABLE_GENERATOR
    DH_UNABLE_TO_CHECK_GENERATOR E2BIG EACCES EADDRINUSE EADDRNOTAVAIL EAFNOSUPPORT EAGAIN EALREADY EBADF EBADMSG EBUSY
    ECANCELED ECHILD ECONNABORTED ECONNREFUSED ECONNRESET EDEADLK EDESTADDRREQ EDOM EDQUOT EEXIST EFAULT EFBIG
    EHOSTUNREACH EIDRM EILSEQ EINPROGRESS EINTR EINVAL EIO EISCONN EISDIR ELOOP EMFILE EMLINK EMSGSIZE EMULTIHOP
    ENAMETOOLONG ENETDOWN ENETRESET ENETUNREACH ENFILE ENGINE_METHOD_ALL ENGINE_METHOD_CIPHERS ENGINE_METHOD_DH
    ENGINE_METHOD_DIGESTS ENGINE_METHOD_DSA ENGINE_METHOD_EC ENGINE_METHOD_NONE ENGINE_METHOD_PKEY_ASN1_METHS
    ENGINE_METHOD_PKEY_METHS ENGINE_METHOD_RAND ENGINE_METHOD_RSA ENOBUFS ENODATA ENODEV ENOENT ENOEXEC ENOLCK ENOLINK
    ENOMEM ENOMSG ENOPROTOOPT ENOSPC ENOSR ENOSTR ENOSYS ENOTCONN ENOTDIR ENOTEMPTY ENOTSOCK ENOTSUP ENOTTY ENXIO
    EOPNOTSUPP EOVERFLOW EPERM EPIPE EPROTO EPROTONOSUPPORT EPROTOTYPE ERANGE EROFS ESPIPE ESRCH ESTALE ETIME ETIMEDOUT
    ETXTBSY EWOULDBLOCK EXDEV OPENSSL_VERSION_NUMBER O_DIRECT O_DIRECTORY O_DSYNC O_NOATIME O_NOCTTY O_NOFOLLOW
    O_NONBLOCK O_SYNC POINT_CONVERSION_COMPRESSED POINT_CONVERSION_HYBRID POINT_CONVERSION_UNCOMPRESSED
    PRIORITY_ABOVE_NORMAL PRIORITY_BELOW_NORMAL PRIORITY_HIGH PRIORITY_HIGHEST PRIORITY_LOW PRIORITY_NORMAL
    RSA_NO_PADDING RSA_PKCS1_OAEP_PADDING RSA_PKCS1_PADDING RSA_PKCS1_PSS_PADDING RSA_PSS_SALTLEN_AUTO
    RSA_PSS_SALTLEN_DIGEST RSA_PSS_SALTLEN_MAX_SIGN RSA_X931_PADDING RTLD_DEEPBIND RTLD_GLOBAL RTLD_LAZY RTLD_LOCAL
    RTLD_NOW SIGABRT SIGALRM SIGBUS SIGCHLD SIGCONT SIGFPE SIGHUP SIGILL SIGINT SIGIO SIGIOT SIGKILL SIGPIPE SIGPOLL
    SIGPROF SIGPWR SIGQUIT SIGSEGV SIGSTKFLT SIGSTOP SIGSYS SIGTERM SIGTRAP SIGTSTP SIGTTIN SIGTTOU SIGURG SIGUSR1
    SIGUSR2 SIGVTALRM SIGWINCH SIGXCPU SIGXFSZ SSL_OP_ALL SSL_OP_ALLOW_NO_DHE_KEX
    SSL_OP_ALLOW_UNSAFE_LEGACY_RENEGOTIATION SSL_OP_CIPHER_SERVER_PREFERENCE SSL_OP_CISCO_ANYCONNECT
    SSL_OP_COOKIE_EXCHANGE SSL_OP_CRYPTOPRO_TLSEXT_BUG SSL_OP_DONT_INSERT_EMPTY_FRAGMENTS SSL_OP_LEGACY_SERVER_CONNECT
    SSL_OP_NO_COMPRESSION SSL_OP_NO_ENCRYPT_THEN_MAC SSL_OP_NO_QUERY_MTU SSL_OP_NO_RENEGOTIATION
    SSL_OP_NO_SESSION_RESUMPTION_ON_RENEGOTIATION SSL_OP_NO_SSLv2 SSL_OP_NO_SSLv3 SSL_OP_NO_TICKET SSL_OP_NO_TLSv1
    SSL_OP_NO_TLSv1_1 SSL_OP_NO_TLSv1_2 SSL_OP_NO_TLSv1_3 SSL_OP_PRIORITIZE_CHACHA SSL_OP_TLS_ROLLBACK_BUG
    TLS1_1_VERSION TLS1_2_VERSION TLS1_3_VERSION TLS1_VERSION UV_DIRENT_BLOCK UV_DIRENT_CHAR UV_DIRENT_DIR
    UV_DIRENT_FIFO UV_DIRENT_FILE UV_DIRENT_LINK UV_DIRENT_SOCKET UV_DIRENT_UNKNOWN UV_FS_COPYFILE_EXCL
    UV_FS_COPYFILE_FICLONE UV_FS_COPYFILE_FICLONE_FORCE UV_FS_O_FILEMAP UV_FS_SYMLINK_DIR UV_FS_SYMLINK_JUNCTION
    defaultCoreCipherList
crypto:
  has: Hash createHash createHmac getHashes getRandomValues hash randomBytes randomFillSync randomInt randomUUID subtle
    timingSafeEqual webcrypto
  lacks: Certificate Cipheriv Decipheriv DiffieHellman DiffieHellmanGroup ECDH Hmac KeyObject Sign Verify
    X509Certificate argon2 argon2Sync checkPrime checkPrimeSync constants createCipheriv createDecipheriv
    createDiffieHellman createDiffieHellmanGroup createECDH createPrivateKey createPublicKey createSecretKey createSign
    createVerify decapsulate diffieHellman encapsulate generateKey generateKeyPair generateKeyPairSync generateKeySync
    generatePrime generatePrimeSync getCipherInfo getCiphers getCurves getDiffieHellman getFips hkdf hkdfSync pbkdf2
    pbkdf2Sync privateDecrypt privateEncrypt publicDecrypt publicEncrypt randomFill randomUUIDv7 scrypt scryptSync
    secureHeapUsed setEngine setFips sign verify
dgram:
  lacks: Socket createSocket
diagnostics_channel:
  lacks: Channel channel hasSubscribers subscribe tracingChannel unsubscribe
dns:
  lacks: ADDRCONFIG ADDRGETNETWORKPARAMS ALL BADFAMILY BADFLAGS BADHINTS BADNAME BADQUERY BADRESP BADSTR CANCELLED
    CONNREFUSED DESTRUCTION EOF FILE FORMERR LOADIPHLPAPI NODATA NOMEM NONAME NOTFOUND NOTIMP NOTINITIALIZED REFUSED
    Resolver SERVFAIL TIMEOUT V4MAPPED getDefaultResultOrder getServers lookup lookupService promises resolve resolve4
    resolve6 resolveAny resolveCaa resolveCname resolveMx resolveNaptr resolveNs resolvePtr resolveSoa resolveSrv
    resolveTlsa resolveTxt reverse setDefaultResultOrder setServers
dns/promises:
  lacks: ADDRGETNETWORKPARAMS BADFAMILY BADFLAGS BADHINTS BADNAME BADQUERY BADRESP BADSTR CANCELLED CONNREFUSED
    DESTRUCTION EOF FILE FORMERR LOADIPHLPAPI NODATA NOMEM NONAME NOTFOUND NOTIMP NOTINITIALIZED REFUSED Resolver
    SERVFAIL TIMEOUT getDefaultResultOrder getServers lookup lookupService resolve resolve4 resolve6 resolveAny
    resolveCaa resolveCname resolveMx resolveNaptr resolveNs resolvePtr resolveSoa resolveSrv resolveTlsa resolveTxt
    reverse setDefaultResultOrder setServers
domain:
  lacks: Domain active create createDomain
events:
  has: EventEmitter defaultMaxListeners getEventListeners listenerCount on once setMaxListeners
  lacks: EventEmitterAsyncResource addAbortListener captureRejectionSymbol captureRejections errorMonitor
    getMaxListeners init usingDomains
fs:
  has: Dir Dirent Stats access accessSync appendFile appendFileSync chmod chmodSync close closeSync constants copyFile
    copyFileSync cp cpSync createReadStream createWriteStream exists existsSync fchmod fchmodSync fdatasync
    fdatasyncSync fstat fstatSync fsync fsyncSync ftruncate ftruncateSync futimes futimesSync link linkSync lstat
    lstatSync mkdir mkdirSync mkdtemp mkdtempSync open openSync opendir opendirSync promises read readFile readFileSync
    readSync readdir readdirSync readlink readlinkSync realpath realpathSync rename renameSync rm rmSync rmdir rmdirSync
    stat statSync symlink symlinkSync truncate truncateSync unlink unlinkSync unwatchFile utimes utimesSync watch
    watchFile write writeFile writeFileSync writeSync
  lacks: FileReadStream FileWriteStream ReadStream Utf8Stream WriteStream chown chownSync fchown fchownSync glob
    globSync lchmod lchmodSync lchown lchownSync lutimes lutimesSync mkdtempDisposableSync openAsBlob readv readvSync
    statfs statfsSync writev writevSync
fs/promises:
  has: access appendFile chmod constants copyFile cp link lstat mkdir mkdtemp open opendir readFile readdir readlink
    realpath rename rm rmdir stat symlink truncate unlink utimes writeFile
  lacks: chown glob lchmod lchown lutimes mkdtempDisposable statfs watch
http:
  lacks: Agent ClientRequest CloseEvent IncomingMessage METHODS MessageEvent OutgoingMessage STATUS_CODES Server
    ServerResponse WebSocket createServer get globalAgent maxHeaderSize request setGlobalProxyFromEnv
    setMaxIdleHTTPParsers validateHeaderName validateHeaderValue
http2:
  lacks: Http2ServerRequest Http2ServerResponse connect constants createSecureServer createServer getDefaultSettings
    getPackedSettings getUnpackedSettings performServerHandshake sensitiveHeaders
https:
  lacks: Agent Server createServer get globalAgent request
inspector:
  lacks: DOMStorage Network NetworkResources Session close console open url waitForDebugger
inspector/promises:
  lacks: DOMStorage Network NetworkResources Session close console open url waitForDebugger
module:
  has: builtinModules createRequire isBuiltin
  lacks: Module SourceMap constants enableCompileCache findPackageJSON findSourceMap flushCompileCache
    getCompileCacheDir getSourceMapsSupport globalPaths register registerHooks runMain setSourceMapsSupport
    stripTypeScriptTypes syncBuiltinESMExports
net:
  has: isIP isIPv4 isIPv6
  lacks: BlockList Server Socket SocketAddress Stream connect createConnection createServer getDefaultAutoSelectFamily
    getDefaultAutoSelectFamilyAttemptTimeout setDefaultAutoSelectFamily setDefaultAutoSelectFamilyAttemptTimeout
os:
  has: EOL arch availableParallelism cpus devNull endianness homedir hostname machine platform release tmpdir type
    userInfo
  lacks: constants freemem getPriority loadavg networkInterfaces setPriority totalmem uptime version
path:
  has: basename delimiter dirname extname format isAbsolute join normalize parse posix relative resolve sep
    toNamespacedPath
  lacks: matchesGlob win32
path/posix:
  has: basename delimiter dirname extname format isAbsolute join normalize parse posix relative resolve sep
    toNamespacedPath
  lacks: matchesGlob win32
path/win32:
  lacks: basename delimiter dirname extname format isAbsolute join matchesGlob normalize parse posix relative resolve
    sep toNamespacedPath win32
perf_hooks:
  has: performance
  lacks: Performance PerformanceEntry PerformanceMark PerformanceMeasure PerformanceObserver
    PerformanceObserverEntryList PerformanceResourceTiming constants createHistogram eventLoopUtilization
    monitorEventLoopDelay timerify
process:
  has: arch argv argv0 cwd domain emitWarning env execArgv execPath exit exitCode features getBuiltinModule getegid
    geteuid getgid getuid hrtime kill nextTick pid platform release stderr stdout title uptime version versions
  lacks: abort allowedNodeEnvironmentFlags availableMemory binding chdir config constrainedMemory cpuUsage debugPort
    dlopen execve finalization getActiveResourcesInfo getgroups hasUncaughtExceptionCaptureCallback initgroups
    loadEnvFile memoryUsage moduleLoadList noProcessWarnings openStdin ppid reallyExit ref report resourceUsage
    setSourceMapsEnabled setUncaughtExceptionCaptureCallback setegid seteuid setgid setgroups setuid sourceMapsEnabled
    stdin threadCpuUsage umask unref
punycode:
  lacks: decode encode toASCII toUnicode ucs2 version
querystring:
  has: decode encode escape parse stringify unescape
  lacks: unescapeBuffer
readline:
  has: Interface createInterface promises
  lacks: clearLine clearScreenDown cursorTo emitKeypressEvents moveCursor
readline/promises:
  has: Interface createInterface
  lacks: Readline
repl:
  lacks: REPLServer REPL_MODE_SLOPPY REPL_MODE_STRICT Recoverable isValidSyntax start writer
sea:
  lacks: getAsset getAssetAsBlob getAssetKeys getRawAsset isSea
sqlite:
  has: DatabaseSync StatementSync
  lacks: Session backup constants
stream:
  has: Duplex PassThrough Readable Stream Transform Writable finished pipeline promises
  lacks: addAbortSignal compose destroy duplexPair getDefaultHighWaterMark isDestroyed isDisturbed isErrored isReadable
    isWritable setDefaultHighWaterMark
stream/consumers:
  has: arrayBuffer buffer json text
  lacks: blob bytes
stream/promises:
  has: finished pipeline
stream/web:
  lacks: ByteLengthQueuingStrategy CompressionStream CountQueuingStrategy DecompressionStream
    ReadableByteStreamController ReadableStream ReadableStreamBYOBReader ReadableStreamBYOBRequest
    ReadableStreamDefaultController ReadableStreamDefaultReader TextDecoderStream TextEncoderStream TransformStream
    TransformStreamDefaultController WritableStream WritableStreamDefaultController WritableStreamDefaultWriter
string_decoder:
  has: StringDecoder
sys:
  lacks: MIMEParams MIMEType TextDecoder TextEncoder aborted callbackify convertProcessSignalToExitCode debug debuglog
    deprecate diff format formatWithOptions getCallSites getSystemErrorMap getSystemErrorMessage getSystemErrorName
    inherits inspect isArray isDeepStrictEqual parseArgs parseEnv promisify setTraceSigInt stripVTControlCharacters
    styleText toUSVString transferableAbortController transferableAbortSignal types
test:
  lacks: after afterEach assert before beforeEach describe expectFailure it mock only run skip snapshot suite test todo
test/reporters:
  lacks: dot junit lcov spec tap
timers:
  has: clearImmediate clearInterval clearTimeout promises setImmediate setInterval setTimeout
timers/promises:
  has: scheduler setImmediate setInterval setTimeout
tls:
  lacks: CLIENT_RENEG_LIMIT CLIENT_RENEG_WINDOW DEFAULT_CIPHERS DEFAULT_ECDH_CURVE DEFAULT_MAX_VERSION
    DEFAULT_MIN_VERSION SecureContext Server TLSSocket checkServerIdentity connect convertALPNProtocols
    createSecureContext createServer getCACertificates getCiphers rootCertificates setDefaultCACertificates
trace_events:
  lacks: createTracing getEnabledCategories
tty:
  has: isatty
  lacks: ReadStream WriteStream
url:
  has: URL URLSearchParams domainToASCII domainToUnicode fileURLToPath format pathToFileURL
  lacks: URLPattern Url fileURLToPathBuffer parse resolve resolveObject urlToHttpOptions
util:
  has: TextDecoder TextEncoder callbackify debuglog deprecate format formatWithOptions inherits inspect isArray
    isDeepStrictEqual promisify stripVTControlCharacters styleText toUSVString types
  lacks: MIMEParams MIMEType aborted convertProcessSignalToExitCode debug diff getCallSites getSystemErrorMap
    getSystemErrorMessage getSystemErrorName parseArgs parseEnv setTraceSigInt transferableAbortController
    transferableAbortSignal
util/types:
  has: isAnyArrayBuffer isArgumentsObject isArrayBuffer isArrayBufferView isAsyncFunction isBigInt64Array
    isBigUint64Array isBoxedPrimitive isDataView isDate isFloat32Array isFloat64Array isGeneratorFunction
    isGeneratorObject isInt16Array isInt32Array isInt8Array isMap isNativeError isPromise isRegExp isSet
    isSharedArrayBuffer isTypedArray isUint16Array isUint32Array isUint8Array isUint8ClampedArray isWeakMap isWeakSet
  lacks: isBigIntObject isBooleanObject isCryptoKey isExternal isFloat16Array isKeyObject isMapIterator
    isModuleNamespaceObject isNumberObject isProxy isSetIterator isStringObject isSymbolObject
v8:
  lacks: DefaultDeserializer DefaultSerializer Deserializer GCProfiler Serializer cachedDataVersionTag deserialize
    getCppHeapStatistics getHeapCodeStatistics getHeapSnapshot getHeapSpaceStatistics getHeapStatistics
    isStringOneByteRepresentation promiseHooks queryObjects serialize setFlagsFromString setHeapSnapshotNearHeapLimit
    startCpuProfile startupSnapshot stopCoverage takeCoverage writeHeapSnapshot
vm:
  lacks: Script compileFunction constants createContext createScript isContext measureMemory runInContext
    runInNewContext runInThisContext
wasi:
  lacks: WASI
worker_threads:
  lacks: BroadcastChannel MessageChannel MessagePort SHARE_ENV Worker getEnvironmentData isInternalThread isMainThread
    isMarkedAsUntransferable locks markAsUncloneable markAsUntransferable moveMessagePortToContext parentPort
    postMessageToThread receiveMessageOnPort resourceLimits setEnvironmentData threadId threadName workerData
zlib:
  has: constants createDeflate createDeflateRaw createGunzip createGzip createInflate createInflateRaw createUnzip
    createZstdCompress createZstdDecompress deflate deflateRaw deflateRawSync deflateSync gunzip gunzipSync gzip
    gzipSync inflate inflateRaw inflateRawSync inflateSync unzip unzipSync zstdCompress zstdCompressSync zstdDecompress
    zstdDecompressSync
  lacks: BrotliCompress BrotliDecompress Deflate DeflateRaw Gunzip Gzip Inflate InflateRaw Unzip ZstdCompress
    ZstdDecompress brotliCompress brotliCompressSync brotliDecompress brotliDecompressSync codes crc32
    createBrotliCompress createBrotliDecompress
