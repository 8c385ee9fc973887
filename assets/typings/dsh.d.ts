// All that a dsh plugin can import, inject and listen for. Use it with `"lib": ["esnext"]`, and
// without the types of Node or the DOM.

declare module '@deepseek-ai/cordis' {
  import type {
    ContentBlock, GenerateOptions, LlmAdapter, Message, StreamChunk, ToolSchema, Usage,
  } from '@deepseek-ai/dsh-llm'
  import type { SkillDefinition, SkillLookupOptions, SkillProvider, SkillSummary } from '@deepseek-ai/dsh-skill'
  import type { StorageBackend } from '@deepseek-ai/dsh-storage'
  import type { DomainFacility } from '@deepseek-ai/dsh-storage-domain'
  import type { ToolDefinition } from '@deepseek-ai/dsh-tools'

  /** Export one as `permissions`. The plugin loads once the user has granted it. */
  export interface Permissions {
    /** Files and folders: absolute, under `~`, or relative to the workspace, which is `.`. */
    read?: string[]
    /** These can be read too. */
    write?: string[]
    /** `api.example.com`, `*.example.com`, `localhost:8080` or `*`. */
    hosts?: string[]
    /** The words that a command starts with, such as `git status`; or `*` for any shell script. */
    commands?: string[]
    /** Names in `process.env`. */
    env?: string[]
  }

  export type Disposer = () => unknown
  type Awaitable<T> = T | Promise<T>
  type Next<T> = () => Promise<T>
  /** Text, or a message. */
  export type Said = string | { content: string | ContentBlock[], source?: Message['source'] }

  /** All that is registered through a context is undone when its plugin unloads. */
  export interface Context {
    // Each of these must be named in `inject`.
    tools: Tools
    commands: Commands
    display: Display
    systemPrompt: SystemPrompt
    shell: Shell
    fs: Fs
    llm: Llm
    agents: Agents
    sessions: Sessions
    skills: Skills
    subagents: Subagents
    subprocess: Subprocess
    web: Web
    settings: Settings
    credentials: Credentials
    storage: Storage
    storageDomain: DomainFacility
    userQuestions: UserQuestions
    /** A yes widens neither the plugin's grants nor the sandbox. */
    approval: { request(request: { agent?: Agent, toolName: string, reason?: string }): Promise<Approval> }
    /** Before a session is open, neither has a value. */
    sandboxPolicy: {
      readonly defaultMode?: string
      resolve(request?: { session?: Session }): { mode: string, workspaceRoot: string } | undefined
    }
    agentDefaultModel: { currentSelection(): ModelChoice }

    /** Set in an agent's own context. */
    readonly agent?: Agent
    /** `warn` and `error` are shown to the user. The rest goes to the debug log. */
    logger: Logger & ((name?: string) => Logger)
    on<E extends keyof Events>(event: E, listener: Events[E]): Disposer
    once<E extends keyof Events>(event: E, listener: Events[E]): Disposer
    /** Runs `setUp` now, and what it returns when the plugin unloads. */
    effect(setUp: () => Awaitable<Disposer | void> | Iterable<Disposer>): Disposer
    /** A nested plugin. It shares this one's runtime and permissions. */
    plugin(plugin: object, config?: unknown): { dispose: Disposer } & PromiseLike<void>
    inject(services: string[], apply: (ctx: Context) => unknown): { dispose: Disposer }
    /** A service that may be missing. It need not be in `inject`. */
    get<K extends keyof this>(service: K): this[K] | undefined
    get(service: string): any
    /** Replaces the default loop. Disable the row `agent-loop`. */
    provide(service: 'agentLoop', loop: AgentLoop): Disposer
    /** To other plugins its methods take and give JSON. */
    provide(service: string, value: object): Disposer
    setTimeout(run: () => void, millis: number): Disposer
    setInterval(run: () => void, millis: number): Disposer
    timeout(run: () => void, millis: number): Disposer
    timeout(millis: number): Promise<void>
    interval(run: () => void, millis: number): Disposer
    debounce<F extends (...args: any[]) => void>(run: F, millis: number): F & { dispose: Disposer }

    // For events of a plugin's own. `bail` and `waterfall` reach only its own listeners.
    emit(event: string, ...args: unknown[]): void
    parallel(event: string, ...args: unknown[]): Promise<void>
    serial(event: string, ...args: unknown[]): Promise<any>
    bail(event: string, ...args: unknown[]): any
    waterfall(event: string, ...argsThenCore: unknown[]): any
  }

  /** A plugin that is a service. Export the class as the default. */
  export abstract class Service {
    static readonly init: unique symbol
    protected readonly ctx: Context
    constructor(ctx: Context, name: string)
  }

  export type Logger = Record<'debug' | 'info' | 'warn' | 'error', (...parts: unknown[]) => void>

  export interface Step {
    agent: Agent
    turn: number
    step: number
    /** Fires on Esc, and when the plugin unloads. */
    signal: AbortSignal
  }

  /** It is the same object at each stage of one call. */
  export interface Execution extends Step {
    callId: string
    name: string
    arguments: any
    /** What the call acts on: the command, the path. */
    title: string
    /** Tells the model something after this step's results. */
    deferContext(message: Said): void
    /** The model is not asked again once this step's calls are done. */
    concludeTurn(): void
  }

  export interface ToolResult {
    isError: boolean
    content: ContentBlock[]
    /**
     * The tool's value, or else its text. For `edit` and `write` it is `{ path, operation, before, after }`,
     * without the two texts if the file holds a secret, is over 4 MB or is not UTF-8.
     */
    value?: any
    error?: { code: string, message: string, info: { code: string } }
  }

  export interface ModelChoice { provider: string, model: string, reasoningEffort?: string }
  /** All that dsh has put together is one section, `dsh`. Contexts are added after the sections. */
  export interface Assembly {
    sections: { name: string, text: string }[]
    contexts: { name: string, text: string }[]
    tools: ToolSchema[]
  }
  export interface Failure { code: string, message: string, status?: number }
  export interface SessionEvent { type: string, seq: number, time: number, data: any }

  type Admission = { kind: 'enter', messages: Message[] } | { kind: 'reject' }
  type Ruling = { kind: 'allow' } | { kind: 'ask', reason?: string } | { kind: 'deny', reason: string }
  type Review = ({ kind: 'accept', content?: ContentBlock[] } | { kind: 'block', feedback: string | ContentBlock[] })
    & { additionalContexts?: Said[] }
  type Recovery = { kind: 'retry' } | { kind: 'fail' } | null
  type Approval = 'allowed-once' | 'rejected' | 'cancelled' | 'unavailable'

  /** A listener with `next` wraps those after it. One that returns nothing changes nothing. */
  export interface Events {
    /** The agent opens once the listener has returned, so this is where to use `agent.ctx`. */
    'agent/created'(event: { agent: Agent }): unknown
    'agent/session-start'(event: { agent: Agent }): unknown
    'agent/disposed'(event: { agent: Agent }): unknown
    'agent/error'(event: { agent: Agent, turn: number, error: Failure }): unknown
    'session/created'(session: Session): unknown
    'session/disposed'(session: Session): unknown
    'subagent/start'(run: { id: string, provider: string }): unknown
    'subagent/end'(run: { id: string, stopReason: StopReason }): unknown
    /** The plugin itself has provided a service. */
    'internal/service'(name: string, service: unknown): unknown
    'dispose'(): unknown
    'agent/status'(event: { agent: Agent, status: 'running' | 'idle' }): unknown
    /** Which messages a step adds. If it fails, the turn is blocked only if the plugin has a way to reject. */
    'agent/pre-step'(event: Step & { messages: Message[] }, next: Next<Admission>): Awaitable<Admission | void>
    'system-prompt/assemble'(assembly: Assembly, step: Step, next: Next<Assembly>): Awaitable<Assembly | void>
    'agent/request'(event: Step & { config: ModelChoice }, next: Next<ModelChoice>): Awaitable<ModelChoice | void>
    /** It can change the reply, but not the request. */
    'llm/stream'(options: GenerateOptions, next: () => AsyncIterable<StreamChunk>): AsyncIterable<StreamChunk>
    'agent/chunk'(event: Step & { chunk: { type: string, text?: string } }): unknown
    'agent/request-error'(
      event: Step & { provider: string, failure: Failure, attempts: number },
      next: Next<Recovery>,
    ): Awaitable<Recovery | void>
    /** What it returns, or gives to `agent.steer`, keeps the turn going. */
    'agent/turn-stopping'(step: Step): Awaitable<Said | void>
    /** The strictest ruling holds. If it fails, the call is denied. */
    'tools/pre-execute'(call: Execution, next: Next<Ruling>): Awaitable<Ruling | void>
    /** It can reject a call, but not approve one. */
    'approval/request'(
      request: { agent: Agent, toolName: string, callId: string, arguments: any, reason: string },
      next: Next<Approval>,
    ): Awaitable<Approval | void>
    'tools/execute'(call: Execution, next: Next<ToolResult>): Awaitable<ToolResult | void>
    /** If it fails, the result is withheld from the model. */
    'tools/post-execute'(call: Execution, result: ToolResult, next: Next<Review>): Awaitable<Review | void>
    'tools/result'(call: Execution, result: ToolResult): unknown
    'tools/progress'(event: { callId: string, text: string }): unknown
    /** A tool of your own that shows the model a whole file can `emit` this, so that `write` may replace it. */
    'fs/observed'(
      target: FsTarget,
      observation: { kind: 'present', version: string } | { kind: 'absent' },
      actor: { agent: Agent },
    ): unknown
    /** Every event of the log, such as `turn/start`, `tool/result` and `turn/end`. */
    'session/event'(session: Session, event: SessionEvent): unknown
  }

  export interface ToolFilter { allow?: string[], deny?: string[] }

  export interface Tools {
    register(tool: ToolDefinition): Disposer
    /** A string denies the call, with that reason. So does a guard that fails. */
    guard(guard: (call: Execution) => Awaitable<string | void>): Disposer
    restrict(names: ToolFilter): Disposer
    schemas(): ToolSchema[]
    get(name: string): ToolSchema | undefined
  }

  export interface Invocation {
    agent: Agent
    /** What followed the command's name, with the space before it. */
    rawInput: string
    signal: AbortSignal
    /** Gives `undefined` if the user closes the dialog. */
    choose(title: string, options: string[], text?: string): Promise<string | undefined>
  }

  export interface Commands {
    register(command: {
      /** Without the slash. */
      name: string
      description: string
      input?: { hint: string }
      /** As in a keymap: `ctrl+x n`. */
      keys?: string[]
      /** The user sees the text. The model does not. */
      handler(invocation: Invocation): Awaitable<{ kind: 'success' | 'error', text?: string } | string | void>
    }): Disposer
  }

  /** `style` is a scope of the theme: `accent`, `muted`, `success`, `warning`, `error`, `ui.title`. */
  export type Span = string | { text: string, style?: string }
  export type Row = Span | Span[]

  /** Without a screen, as in `dsh run`, these show nothing. */
  export interface Display {
    status(name: string, content?: Row): { set(content?: Row): void, dispose: Disposer }
    pane(pane: {
      name: string
      title?: string
      content?: string | Row[]
      /** Hears the characters that are typed in the pane. */
      onKey?(key: string, context: { agent: Agent }): unknown
    }): { set(content: string | Row[]): void, open(): void, dispose: Disposer }
    /** Adds a line to the transcript. */
    say(text: string): void
  }

  export interface SystemPrompt {
    /** Ascending `order`: the persona is at 0. A function is called before each step. */
    section(section: {
      name: string
      order: number
      text: string | ((step: Step) => Awaitable<string>)
      /** It is the whole prompt. */
      complete?: boolean
    }): Disposer
    /** For text that changes. It is sent as a message when it has, so the prompt's cache holds. */
    context(context: { name: string, order?: number, text: string | ((step: Step) => Awaitable<string>) }): Disposer
    /** Fills `{{name}}` in any section. */
    variable(name: string, value: (step: Step) => Awaitable<string>): Disposer
  }

  export interface ShellRequest { command: string | string[], workdir?: string, timeoutMs?: number }

  export interface Shell {
    /** A list is a program and its arguments. Output is cut as the `bash` tool's is, and is then `truncated`. */
    run(command: string | string[] | ShellRequest): Promise<{
      exitCode: number | null
      signal: string | null
      timedOut: boolean
      aborted: boolean
      stdout: { text: string, truncated: boolean }
      stderr: { text: string, truncated: boolean }
    }>
    resolve(request: ShellRequest): ShellRequest
  }

  export interface Subprocess {
    spawn(spec: {
      argv: readonly string[]
      cwd?: string
      env?: Record<string, string>
      /** With `maxBytes`, the end of a stream is kept in `collected`. */
      stdio: { stdin: 'ignore' | 'pipe' | { data: string }, stdout: OutputMode, stderr: OutputMode }
      signal?: AbortSignal
    }): {
      stdin?: any
      stdout?: any
      stderr?: any
      collected: { stdout?: Collected, stderr?: Collected }
      done: Promise<{ exitCode: number | null, signal: string | null }>
      terminate(): void
      waitForExit(signal?: AbortSignal): Promise<boolean>
    }
  }
  type OutputMode = 'ignore' | 'pipe' | { maxBytes: number }
  interface Collected { readFrom(offset: number): { text: string, nextOffset: number, lossy: boolean } }

  export interface FsTarget { targetKey: string, displayPath: string }
  type Place = FsTarget | string
  interface Written { operation: 'create' | 'update', version: string, before: string | null, after: string }

  /** An error has a `code`: `FS_NOT_FOUND`, `FS_NOT_TEXT`, `FS_STALE_VERSION` and others. */
  export interface Fs {
    resolve(path: string, options?: { cwd?: string }): Promise<FsTarget>
    processPath(target: FsTarget): string
    fileUrl(target: FsTarget): string
    contains(parent: FsTarget, child: FsTarget): boolean
    stat(place: Place): Promise<{ type: 'file' | 'directory', version: string, size?: number } | undefined>
    readText(place: Place): Promise<string>
    streamText(place: Place): Promise<AsyncIterable<string>>
    readBytes(place: Place, signal?: AbortSignal, maxBytes?: number): Promise<Uint8Array>
    writeText(
      place: Place,
      text: string,
      expected?: { kind: 'createIfAbsent' } | { kind: 'replaceIfVersion', version: string },
    ): Promise<Written>
    editText(
      place: Place,
      edit: { oldString: string, newString: string, replaceAll?: boolean },
      expected?: { version: string },
    ): Promise<Written>
    listDir(place: Place): Promise<{ name: string, type: 'file' | 'directory', target: FsTarget }[]>
    glob(pattern: string, options?: { path?: string }): Promise<string[]>
    grep(pattern: string, options?: { path?: string, include?: string }):
      Promise<{ path: string, line: number, text: string }[]>
  }

  /** A skill in a file wins over a plugin's of the same name. */
  export interface Skills {
    register(skill: SkillDefinition): Disposer
    /** What it gives for a workspace is kept until it calls `invalidate`. */
    registerProvider(create: (control: { signal: AbortSignal, invalidate(): void }) => SkillProvider): Disposer
    list(options?: SkillLookupOptions): Promise<SkillSummary[]>
    get(name: string, options?: SkillLookupOptions): Promise<SkillDefinition | undefined>
  }

  export interface SubagentRequest {
    parent: Agent
    prompt: ContentBlock[]
    label?: string
    signal?: AbortSignal
    /** Of a provider that is in the user's settings. */
    agentOptions?: { provider?: string, model?: string }
    /** JSON Schema, which its answer must fit. */
    outputSchema?: object
    maxDepth?: number
    toolFilter?: ToolFilter
    persona?: string
  }
  type StopReason = 'completed' | 'aborted' | 'error'

  export interface Subagents {
    /** The providers: `spawn` and `fork`. */
    list(): string[]
    start(provider: string, request: SubagentRequest): Promise<{
      id: string
      localAgent: Agent
      result: Promise<{ stopReason: StopReason, output: ContentBlock[], structured?: any, diagnostic?: string }>
      dispose(): Promise<void>
    }>
    /** Each of its reports goes to the parent as a message. It ends with its parent's run. */
    startContinuable(spec: { provider: string, label: string, request: SubagentRequest }): Promise<{ childId: string }>
    followup(parent: Agent, childId: string, content: ContentBlock[]): Promise<unknown>
    interrupt(childId: string, authority: { agent: Agent }): void
    listChildren(parentId: string): Promise<{ id: string, label: string }[]>
    /** Called for each that this plugin starts, when it is already at work. */
    registerContinuableSetup(setUp: (ctx: Context) => Disposer | void): Disposer
  }

  interface Searched { content?: string, sources: { url: string, title?: string, snippet?: string }[] }

  export interface Web {
    /** `web_search` uses it, unless the user has chosen another. */
    registerSearchProvider(provider: {
      id: string
      available(): boolean
      search(request: { query: string, maxResults?: number }, signal?: AbortSignal): Promise<Searched>
    }): Disposer
    /** With the plugin's own provider. */
    search(request: { query: string }, signal?: AbortSignal): Promise<Searched>
    fetch(request: { url: string }, signal?: AbortSignal):
      Promise<{ url: string, statusCode: number, body: { kind: 'html' | 'text', content: string }, truncated: boolean }>
  }

  export interface Settings {
    /** Give the plugin's config as `base`. What `update` saves lies over it. */
    register<T>(
      name: string,
      schema: (value: unknown) => T,
      options?: { base?: Partial<T>, validate?(value: T): void },
    ): {
      get(): T
      watch(watcher: (next: T, previous: T) => unknown): Disposer
      update(patch: Partial<T>): Promise<void>
      replace(whole: Partial<T>): Promise<void>
    }
    /** Only those that this plugin has registered. */
    get(name: string): unknown
  }

  /** A key needs the same grant as a variable of its name. None can be changed. */
  export interface Credentials {
    resolve(name: string): Promise<{ value: string, source: string } | undefined>
    describe(name: string): Promise<{ configured: boolean, writable: false }>
  }

  export interface Storage {
    /** The backend `json` keeps its files in the plugin's data folder. */
    backend: { register(name: string, backend: StorageBackend): Disposer, get(name: string): StorageBackend }
    domain: DomainFacility
  }

  export interface UserQuestions {
    /** It throws if nobody is there, or the user gives no answer. */
    ask(request: {
      agent?: Agent
      questions: {
        id: string
        question: string
        header?: string
        options?: { label: string, description?: string }[]
        multiSelect?: boolean
      }[]
    }): Promise<{ answers: { id: string, selected: string[], custom?: string }[] }>
  }

  export interface Question {
    prompt?: string
    messages?: Said[]
    system?: string
    /** By default, the model that subagents use. */
    model?: string
    provider?: string
    maxTokens?: number
  }

  export interface Llm {
    /** One request outside the conversation. Only its cost is logged. */
    ask(question: Question): Promise<{ text: string, usage: Usage | null }>
    /** The same, as chunks. They come when the reply is whole. */
    stream(question: Question): AsyncIterable<StreamChunk>
    registerAdapter(providers: string[], adapter: LlmAdapter): Disposer
    listProviders(): { id: string, name: string }[]
    listModels(provider: string): Promise<{ id: string, name: string }[]>
    resolveCallConfig(choice: ModelChoice): Promise<ModelChoice & { maxTokens?: number }>
    resolveModelInfo(provider: string, model: string): Promise<{ id: string, context: { contextWindow: number } }>
  }

  export interface Agent {
    readonly id: string
    readonly session: Session
    readonly status: 'running' | 'idle'
    readonly options: ModelChoice
    /** What is registered through it holds for this agent alone, and hides its tool of the same name. */
    readonly ctx: Context
    /** Starts a turn. Outside a command, at most three in a row before the user speaks again. */
    followup(message: Said): void
    /** The same, but it joins a running turn. */
    steer(message: Said): void
    /** Waits for the next step, and starts none. */
    inject(message: Said): void
    cancel(): void
    whenIdle(): Promise<void>
    /** Only for one that this plugin created. */
    close(): Promise<void>
  }

  export interface Session {
    readonly id: string
    readonly header: { id: string, cwd: string, createdAt: number, origin?: 'subagent', parentSession?: string }
    /** What the model sees. */
    messages(): Message[]
    /** The whole log. It is one array, which is brought up to date each time that this is read. */
    readonly events: readonly SessionEvent[]
    requestHeader(): { config: ModelChoice } | undefined
    requestContext(): { provider: string, model: string, contextWindow: number } | undefined
    /** Logs an event that the model does not see. It is there again after a resume. */
    append(type: string, data: unknown): SessionEvent
  }

  export interface Agents {
    list(): Agent[]
    get(id: string): Agent | undefined
    /** With a new session. It is closed when the plugin unloads. */
    create(): Promise<Agent>
  }

  export interface Sessions {
    list(): Session[]
    get(id: string): Session | undefined
  }

  export interface AgentLoop {
    /** The turn ends when this does. */
    run(turn: Turn): Promise<void>
  }

  export interface Turn {
    agent: Agent
    number: number
    /** The first step adds these to the history. */
    input: Message[]
    signal: AbortSignal
    /**
     * One request, and the calls in its reply. `say` is told to the model first, and `tools` names
     * the only ones that it may call. It throws if the turn is interrupted or the request fails.
     */
    step(options?: { say?: Said, tools?: string[] }): Promise<{
      text: string
      calls: { name: string, arguments: string, isError: boolean, text: string }[]
    }>
    /** Whether the user, or a listener on `agent/turn-stopping`, has more for the next step. */
    owed(): Promise<boolean>
  }
}

declare module '@deepseek-ai/dsh-tools' {
  import type { Execution } from '@deepseek-ai/cordis'
  import type { ContentBlock } from '@deepseek-ai/dsh-llm'

  interface Scalars { string: string, number: number, integer: number, boolean: boolean, null: null }

  export interface ValueSpec {
    type?: keyof Scalars | 'array' | 'object' | 'json'
    required?: true
    description?: string
    enum?: readonly unknown[]
    const?: unknown
    items?: ValueSpec
    properties?: Record<string, ValueSpec>
    additionalProperties?: boolean
    oneOf?: readonly ValueSpec[]
  }

  export type InferValue<S> =
    S extends { oneOf: readonly (infer Form)[] } ? InferValue<Form>
    : S extends { enum: readonly (infer Member)[] } ? Member
    : S extends { const: infer Only } ? Only
    : S extends { items: infer Item } ? InferValue<Item>[]
    : S extends { properties: infer Members } ? InferArgs<Members>
    : S extends { type: infer Name extends keyof Scalars } ? Scalars[Name]
    : any

  export type InferArgs<P> =
    & { -readonly [K in keyof P as P[K] extends { required: true } ? K : never]: InferValue<P[K]> }
    & { -readonly [K in keyof P as P[K] extends { required: true } ? never : K]?: InferValue<P[K]> }

  interface Tool<Parameters, Schema, Args, Value> {
    name: string
    description: string
    parameters?: Parameters
    /** Without it, the model gets a string as it is and any other value as JSON. */
    output?: { schema: Schema, render(args: Args, value: Value): ContentBlock[] }
    /** What it throws is the call's error. */
    execute(args: Args, call: Execution): NoInfer<Value | Promise<Value>>
    timeoutMs?: number
    /** Asked once. It counts only in a plugin that can neither write nor run commands. */
    isConcurrencySafe?(args: Partial<Args>): boolean
    /** The model is told only its name, until it asks. For a tool that is rarely needed. */
    listed?: boolean
  }

  /** Its schemas are JSON Schema. */
  export type ToolDefinition = Tool<object, object, any, any>

  export function defineTool<const P extends Record<string, ValueSpec>, const O extends ValueSpec>(
    tool: Tool<P, O, InferArgs<P>, InferValue<O>>,
  ): ToolDefinition
}

declare module '@deepseek-ai/dsh-llm' {
  export type ContentBlock =
    | { type: 'text' | 'reasoning', text: string }
    | { type: 'tool-call', id: string, name: string, arguments: string }
    | { type: 'tool-result', toolCallId: string, content: ContentBlock[], isError: boolean }

  export interface Message {
    id: string
    role: 'system' | 'user' | 'assistant'
    content: ContentBlock[]
    source: { kind: 'user' | 'model' | 'tool' | 'plugin', [detail: string]: unknown }
  }

  export interface ToolSchema { name: string, description: string, parameters: object }
  export interface Usage { inputTokens: number, outputTokens: number, cacheReadTokens?: number }

  export interface GenerateOptions {
    provider: string
    model: string
    reasoningEffort?: string
    system?: string
    messages: Message[]
    tools?: ToolSchema[]
    signal: AbortSignal
  }

  /** A reply ends with `finish`. */
  export type StreamChunk =
    | { type: 'block-start', index: number, blockType: string }
    | { type: 'text-delta' | 'reasoning-delta', index?: number, text: string }
    | { type: 'tool-call-delta', index: number, id: string, name?: string, argumentsDelta: string }
    | { type: 'block-end', index: number, block: ContentBlock }
    | { type: 'usage', usage: Usage }
    | { type: 'finish', reason: { kind: 'stop' | 'tool-calls' | 'max-tokens' }, replayState?: unknown }

  export interface Model { id: string, name?: string, contextWindow?: number }

  export abstract class LlmAdapter {
    abstract stream(options: GenerateOptions): AsyncIterable<StreamChunk>
    listModels?(provider: string): Model[] | Promise<Model[]>
    resolveModel?(provider: string, model: string): Promise<{ context?: { contextWindow: number } }>
  }

  /** With a code such as `RATE_LIMIT`, `SERVER` or `TRANSPORT`, the request is sent again. */
  export class LlmError extends Error {
    readonly code: string
    constructor(message: string, code: string)
  }

  export function createUserMessage(parts: { content: ContentBlock[], source?: Message['source'] }): Message
  export function CallId(id: string): string
  export function ReasoningEffortId(id: string): string
  export function attributionHeaders(): Record<string, string>
  export function assertUsableApiKey(key: string, plugin: string, name: string): string
  /** The messages of an error and of its causes. */
  export function errorChain(error: unknown): string

  export class BlockAssembler {
    readonly usage?: Usage
    push(chunk: StreamChunk): void
    blocks(): ContentBlock[]
  }
}

declare module '@deepseek-ai/dsh-skill' {
  export interface SkillSummary {
    name: string
    description: string
    whenToUse?: string
    invocation?: { modelInvocable: boolean, userInvocable: boolean }
    /** Where the files that it names are. */
    resourceBase?: { kind: 'directory', path: string }
    [detail: string]: unknown
  }
  export interface SkillDefinition extends SkillSummary { content: string }
  export interface SkillLookupOptions { cwd?: string, signal?: AbortSignal }

  export interface SkillProvider {
    list(options: SkillLookupOptions): Promise<SkillSummary[]>
    get(listed: SkillSummary, options: SkillLookupOptions): Promise<SkillDefinition | undefined>
  }

  export const BUNDLED_SKILL_RANK: number
  export function isSkillName(name: string): boolean
  export function renderSkillContent(skill: SkillDefinition): string
}

declare module '@deepseek-ai/dsh-storage' {
  export interface StorageBackend { close(): Promise<void> }
}

declare module '@deepseek-ai/dsh-storage-json' {
  export class JsonStorageBackend {
    constructor(folder: string)
    close(): Promise<void>
  }
}

declare module '@deepseek-ai/dsh-storage-domain' {
  import type { Context } from '@deepseek-ai/cordis'

  interface TableSpec<V = any> { valueSchema: { parse(stored: unknown): V } }
  interface DomainSpec { name: string, version: number, tables: Record<string, TableSpec> }

  export interface KvTable<V> {
    readonly size: number
    get(key: string): V | undefined
    keys(): IterableIterator<string>
    entries(): IterableIterator<[string, V]>
    put(key: string, value: V): Promise<void>
    update(key: string, change: (value: V) => V): Promise<V>
    delete(key: string): Promise<boolean>
  }

  export class DomainFacility {
    constructor(ctx: Context, config: { backend: string })
    open<S extends DomainSpec>(spec: S): Promise<{
      table<N extends keyof S['tables']>(name: N): KvTable<ReturnType<S['tables'][N]['valueSchema']['parse']>>
      close(): Promise<void>
    }>
    closeAll(): Promise<void>
  }

  export function defineDomain<S extends DomainSpec>(spec: S): S
  export function domainTable<V>(schema: TableSpec<V>['valueSchema']): TableSpec<V>
}

/** To a plugin, `$DSH_HOME` is a folder of its own. */
declare module '@deepseek-ai/dsh-home-paths' {
  export function resolveDshHome(configured?: string): string
  export function dshHomePath(...parts: string[]): string
  export function expandHomePath(path: string): string
}

declare module '@deepseek-ai/dsh-atomic-write' {
  export function writeFileAtomic(file: string, text: string, modes: { mode: number, dirMode?: number }): Promise<void>
  export function withFileLock<T>(file: string, work: () => Promise<T>): Promise<T>
}

declare module '@deepseek-ai/dsh-timeout' {
  export const MAX_TIMER_DELAY_MS: number
  export function clampTimeout(asked: number | undefined, usual: number, most: number): number
  export function deadline(outer: AbortSignal | undefined, millis: number, code: string):
    { signal: AbortSignal } & Disposable
  export function timeoutOf(signal: AbortSignal, code?: string): Error & { code: string, timeoutMs: number } | undefined
}

declare module '@deepseek-ai/schemastery' {
  type TypeOf<S> = S extends Schema<infer T> ? T : S

  /** Called with a value, it checks it and fills in the defaults. */
  interface Schema<T = any> {
    (value?: unknown): T
    readonly type: string
    readonly meta: Record<string, unknown>
    /** A wrong value gives the default, and no error. */
    loose(): Schema<T>
    required(): Schema<T>
    default(value: any): Schema<T>
    description(text: string): Schema<T>
    role(role: string): Schema<T>
    min(least: number): Schema<T>
    max(most: number): Schema<T>
    step(step: number): Schema<T>
    pattern(pattern: RegExp): Schema<T>
  }

  const Schema: {
    any(): Schema
    string(): Schema<string>
    number(): Schema<number>
    natural(): Schema<number>
    percent(): Schema<number>
    boolean(): Schema<boolean>
    date(): Schema<Date>
    regExp(flags?: string): Schema<RegExp>
    bitset(bits: Record<string, number>): Schema<number>
    is<T>(kind: new (...args: any[]) => T): Schema<T>
    never(): Schema<never>
    const<const T>(only: T): Schema<T>
    array<S>(item: S): Schema<TypeOf<S>[]>
    tuple<const S extends unknown[]>(items: S): Schema<{ [K in keyof S]: TypeOf<S[K]> }>
    dict<S>(member: S): Schema<Record<string, TypeOf<S>>>
    object<S extends object>(members: S): Schema<{ [K in keyof S]: TypeOf<S[K]> }>
    union<const S>(forms: readonly S[]): Schema<TypeOf<S>>
    intersect(parts: Schema[]): Schema
    transform<S, T>(inner: S, change: (value: TypeOf<S>) => T): Schema<T>
    lazy<T>(build: () => Schema<T>): Schema<T>
  }
  export default Schema
}
