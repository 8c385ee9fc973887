//! Work on bytes that needs no permission: text, digests, randomness and compression.

use std::io::{self, Read};

use flate2::Compression;
use flate2::read::{
    DeflateDecoder, DeflateEncoder, GzEncoder, MultiGzDecoder, ZlibDecoder, ZlibEncoder,
};
use md5::{Digest, Md5};
use parking_lot::Mutex;
use ring::rand::{SecureRandom, SystemRandom};
use ring::{digest, hmac};
use rquickjs::{Ctx, Exception, Function, Object, Result, TypedArray};

/// What is made here is held outside the script's memory first, so it needs a bound of its own.
const MOST_BYTES: usize = 128 << 20;

type Bytes<'js> = TypedArray<'js, u8>;

pub fn install<'js>(ctx: &Ctx<'js>, natives: &Object<'js>) -> Result<()> {
    natives.set("toUtf8", Function::new(ctx.clone(), to_utf8))?;
    natives.set("fromUtf8", Function::new(ctx.clone(), from_utf8))?;
    natives.set("random", Function::new(ctx.clone(), random))?;
    natives.set("hasher", Function::new(ctx.clone(), hasher))?;
    natives.set("transcode", Function::new(ctx.clone(), transcode))
}

/// A detached buffer is empty.
fn copy_of(bytes: &Bytes) -> Vec<u8> {
    // SAFETY: no JavaScript runs while the slice is held.
    unsafe { bytes.as_bytes() }.unwrap_or_default().to_vec()
}

fn to_utf8(ctx: Ctx<'_>, text: String) -> Result<Bytes<'_>> {
    Bytes::new_copy(ctx, text)
}

fn from_utf8(bytes: Bytes, is_fatal: bool) -> Option<String> {
    match String::from_utf8(copy_of(&bytes)) {
        Ok(text) => Some(text),
        Err(_) if is_fatal => None,
        Err(error) => Some(String::from_utf8_lossy(error.as_bytes()).into_owned()),
    }
}

fn random(ctx: Ctx<'_>, length: usize) -> Result<Bytes<'_>> {
    if length > MOST_BYTES {
        return Err(Exception::throw_range(&ctx, "that is too many random bytes"));
    }
    let mut bytes = vec![0; length];
    match SystemRandom::new().fill(&mut bytes) {
        Ok(()) => Bytes::new_copy(ctx, bytes),
        Err(_) => Err(Exception::throw_message(&ctx, "the system gives no random bytes")),
    }
}

#[derive(Clone)]
enum Hasher {
    Md5(Md5),
    Sha(Box<digest::Context>),
    Keyed(Box<hmac::Context>),
}

impl Hasher {
    fn new(name: &str, key: Option<&[u8]>) -> Option<Self> {
        let (plain, keyed) = match name {
            "md5" if key.is_none() => return Some(Self::Md5(Md5::new())),
            "sha1" => (&digest::SHA1_FOR_LEGACY_USE_ONLY, hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY),
            "sha256" => (&digest::SHA256, hmac::HMAC_SHA256),
            "sha384" => (&digest::SHA384, hmac::HMAC_SHA384),
            "sha512" => (&digest::SHA512, hmac::HMAC_SHA512),
            _ => return None,
        };
        Some(match key {
            Some(key) => Self::Keyed(hmac::Context::with_key(&hmac::Key::new(keyed, key)).into()),
            None => Self::Sha(digest::Context::new(plain).into()),
        })
    }

    fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::Md5(state) => state.update(bytes),
            Self::Sha(state) => state.update(bytes),
            Self::Keyed(state) => state.update(bytes),
        }
    }

    fn finish(self) -> Vec<u8> {
        match self {
            Self::Md5(state) => state.finalize().to_vec(),
            Self::Sha(state) => state.finish().as_ref().to_vec(),
            Self::Keyed(state) => state.sign().as_ref().to_vec(),
        }
    }
}

/// A function that takes in more bytes, or given none returns the digest so far.
fn hasher<'js>(
    ctx: Ctx<'js>,
    name: String,
    key: Option<Bytes<'js>>,
) -> Result<Option<Function<'js>>> {
    let Some(hasher) = Hasher::new(&name, key.as_ref().map(copy_of).as_deref()) else {
        return Ok(None);
    };
    let hasher = Mutex::new(hasher);
    let feed = move |ctx: Ctx<'js>, bytes: Option<Bytes<'js>>| match bytes {
        Some(bytes) => {
            hasher.lock().update(&copy_of(&bytes));
            Ok(None)
        }
        None => {
            let digest = hasher.lock().clone().finish();
            Bytes::new_copy(ctx, digest).map(Some)
        }
    };
    Function::new(ctx, feed).map(Some)
}

/// `how` is the name of a function of `node:zlib`.
fn transcode<'js>(ctx: Ctx<'js>, how: String, bytes: Bytes<'js>, level: u32) -> Result<Bytes<'js>> {
    match transcoded(&how, &copy_of(&bytes), Compression::new(level.min(9))) {
        Ok(output) => Bytes::new_copy(ctx, output),
        Err(error) => Err(Exception::throw_message(&ctx, &error.to_string())),
    }
}

fn transcoded(how: &str, input: &[u8], level: Compression) -> io::Result<Vec<u8>> {
    let reader: Box<dyn Read> = match how {
        "gzip" => Box::new(GzEncoder::new(input, level)),
        "gunzip" => Box::new(MultiGzDecoder::new(input)),
        "deflate" => Box::new(ZlibEncoder::new(input, level)),
        "inflate" => Box::new(ZlibDecoder::new(input)),
        "deflateRaw" => Box::new(DeflateEncoder::new(input, level)),
        "inflateRaw" => Box::new(DeflateDecoder::new(input)),
        "zstdCompress" => Box::new(zstd::stream::read::Encoder::new(input, 0)?),
        "zstdDecompress" => Box::new(zstd::Decoder::new(input)?),
        _ => return Err(io::Error::other(format!("there is no `{how}`"))),
    };
    let mut output = Vec::new();
    if reader.take(MOST_BYTES as u64 + 1).read_to_end(&mut output)? > MOST_BYTES {
        return Err(io::Error::other("the result is over 128 MB"));
    }
    Ok(output)
}
