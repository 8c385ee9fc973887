# The providers that need only their name, one to a line. Their models are in models/NAME.yml.
# With no baseURL, each account has its own. With no apiKeyEnv, no key is sent.
# apiElsewhere is the protocol of a route that has this name and another address.
amazon-bedrock: { api: bedrock-converse-stream, apiKeyEnv: AWS_BEARER_TOKEN_BEDROCK, keyOptional: true }
ant-ling: { api: openai-completions, baseURL: "https://api.ant-ling.com/v1", apiKeyEnv: ANT_LING_API_KEY }
anthropic: { api: anthropic-messages, baseURL: "https://api.anthropic.com", apiKeyEnv: ANTHROPIC_API_KEY }
azure-openai-responses: { api: azure-openai-responses, apiKeyEnv: AZURE_OPENAI_API_KEY }
baseten: { api: openai-completions, baseURL: "https://inference.baseten.co/v1", apiKeyEnv: BASETEN_API_KEY }
cerebras: { api: openai-completions, baseURL: "https://api.cerebras.ai/v1", apiKeyEnv: CEREBRAS_API_KEY }
chatgpt: { api: openai-chatgpt, baseURL: "https://api.openai.com/v1", modelsOf: openai }
cloudflare-ai-gateway: { api: openai-completions, apiKeyEnv: CLOUDFLARE_API_KEY }
cloudflare-workers-ai: { api: openai-completions, apiKeyEnv: CLOUDFLARE_API_KEY }
deepinfra: { api: openai-completions, baseURL: "https://api.deepinfra.com/v1/openai", apiKeyEnv: DEEPINFRA_API_KEY }
deepseek: { api: openai-completions, baseURL: "https://api.deepseek.com", apiKeyEnv: DEEPSEEK_API_KEY }
fireworks: { api: openai-completions, baseURL: "https://api.fireworks.ai/inference/v1", apiKeyEnv: FIREWORKS_API_KEY }
google: { api: google-generative-ai, baseURL: "https://generativelanguage.googleapis.com/v1beta", apiKeyEnv: GEMINI_API_KEY }
google-vertex: { api: google-vertex, apiKeyEnv: GOOGLE_CLOUD_API_KEY, keyOptional: true }
groq: { api: openai-completions, baseURL: "https://api.groq.com/openai/v1", apiKeyEnv: GROQ_API_KEY }
huggingface: { api: openai-completions, baseURL: "https://router.huggingface.co/v1", apiKeyEnv: HF_TOKEN }
kimi-coding: { api: openai-completions, baseURL: "https://api.kimi.com/coding/v1", apiKeyEnv: KIMI_API_KEY, apiElsewhere: anthropic-messages }
llama-cpp: { api: openai-completions, baseURL: "http://localhost:8080/v1" }
lm-studio: { api: openai-completions, baseURL: "http://localhost:1234/v1" }
minimax: { api: anthropic-messages, baseURL: "https://api.minimax.io/anthropic", apiKeyEnv: MINIMAX_API_KEY }
minimax-cn: { api: anthropic-messages, baseURL: "https://api.minimaxi.com/anthropic", apiKeyEnv: MINIMAX_CN_API_KEY }
mistral: { api: openai-completions, baseURL: "https://api.mistral.ai/v1", apiKeyEnv: MISTRAL_API_KEY }
moonshotai: { api: openai-completions, baseURL: "https://api.moonshot.ai/v1", apiKeyEnv: MOONSHOT_API_KEY }
moonshotai-cn: { api: openai-completions, baseURL: "https://api.moonshot.cn/v1", apiKeyEnv: MOONSHOT_API_KEY }
nvidia: { api: openai-completions, baseURL: "https://integrate.api.nvidia.com/v1", apiKeyEnv: NVIDIA_API_KEY }
ollama: { api: openai-completions, baseURL: "http://localhost:11434/v1" }
openai: { api: openai-responses, baseURL: "https://api.openai.com/v1", apiKeyEnv: OPENAI_API_KEY, apiElsewhere: openai-completions }
opencode: { api: openai-completions, baseURL: "https://opencode.ai/zen/v1", apiKeyEnv: OPENCODE_API_KEY }
opencode-go: { api: openai-completions, baseURL: "https://opencode.ai/zen/go/v1", apiKeyEnv: OPENCODE_API_KEY }
openrouter: { api: openai-completions, baseURL: "https://openrouter.ai/api/v1", apiKeyEnv: OPENROUTER_API_KEY }
qwen-token-plan: { api: openai-completions, baseURL: "https://token-plan.ap-southeast-1.maas.aliyuncs.com/compatible-mode/v1", apiKeyEnv: QWEN_TOKEN_PLAN_API_KEY }
qwen-token-plan-cn: { api: openai-completions, baseURL: "https://token-plan.cn-beijing.maas.aliyuncs.com/compatible-mode/v1", apiKeyEnv: QWEN_TOKEN_PLAN_CN_API_KEY, modelsOf: qwen-token-plan }
qwen-token-plan-individual: { api: openai-completions, baseURL: "https://token-plan.ap-southeast-1.maas.aliyuncs.com/compatible-mode/v1", apiKeyEnv: QWEN_TOKEN_PLAN_API_KEY, modelsOf: qwen-token-plan }
together: { api: openai-completions, baseURL: "https://api.together.ai/v1", apiKeyEnv: TOGETHER_API_KEY }
vercel-ai-gateway: { api: anthropic-messages, baseURL: "https://ai-gateway.vercel.sh", apiKeyEnv: AI_GATEWAY_API_KEY }
vllm: { api: openai-completions, baseURL: "http://localhost:8000/v1" }
xai: { api: openai-responses, baseURL: "https://api.x.ai/v1", apiKeyEnv: XAI_API_KEY, apiElsewhere: openai-completions }
xiaomi: { api: openai-completions, baseURL: "https://api.xiaomimimo.com/v1", apiKeyEnv: XIAOMI_API_KEY }
xiaomi-token-plan-ams: { api: openai-completions, baseURL: "https://token-plan-ams.xiaomimimo.com/v1", apiKeyEnv: XIAOMI_TOKEN_PLAN_AMS_API_KEY }
xiaomi-token-plan-cn: { api: openai-completions, baseURL: "https://token-plan-cn.xiaomimimo.com/v1", apiKeyEnv: XIAOMI_TOKEN_PLAN_CN_API_KEY, modelsOf: xiaomi-token-plan-ams }
xiaomi-token-plan-sgp: { api: openai-completions, baseURL: "https://token-plan-sgp.xiaomimimo.com/v1", apiKeyEnv: XIAOMI_TOKEN_PLAN_SGP_API_KEY, modelsOf: xiaomi-token-plan-ams }
zai: { api: openai-completions, baseURL: "https://api.z.ai/api/coding/paas/v4", apiKeyEnv: ZAI_API_KEY, terms: "this is the GLM Coding Plan, a subscription for one person's coding, and Z.ai may restrict an account that breaks its terms (https://docs.z.ai/devpack/usage-policy); `zai-api` is paid by use" }
zai-api: { api: openai-completions, baseURL: "https://api.z.ai/api/paas/v4", apiKeyEnv: ZAI_API_KEY }
zai-coding-cn: { api: openai-completions, baseURL: "https://open.bigmodel.cn/api/coding/paas/v4", apiKeyEnv: ZAI_CODING_CN_API_KEY }
