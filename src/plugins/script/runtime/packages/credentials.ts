// `@deepseek-ai/dsh-credentials`.

export function credentialRef(name: string): string {
  if (!/^[A-Za-z_]\w*$/.test(name)) throw new TypeError('a key is named like a variable, such as MY_API_KEY')
  return name
}
