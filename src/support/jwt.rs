//! Signs the JSON Web Tokens by which a client proves that it has a private key.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::rand::SystemRandom;
use ring::signature::{
    ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, RSA_PKCS1_SHA256, RsaKeyPair,
};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

use super::file::without_bom;

/// `None` unless `pem` holds an RSA or a P-256 key in PKCS #8.
pub fn sign(pem: &str, claims: &Value) -> Option<String> {
    let key = PrivatePkcs8KeyDer::from_pem_slice(without_bom(pem).as_bytes()).ok()?;
    let key = key.secret_pkcs8_der();
    let random = SystemRandom::new();
    let message_for = |algorithm: &str| {
        let header = json!({"alg": algorithm, "typ": "JWT"});
        [&header, claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".")
    };
    if let Ok(key) = RsaKeyPair::from_pkcs8(key) {
        let message = message_for("RS256");
        let mut signature = vec![0; key.public().modulus_len()];
        key.sign(&RSA_PKCS1_SHA256, &random, message.as_bytes(), &mut signature).ok()?;
        return Some(format!("{message}.{}", URL_SAFE_NO_PAD.encode(signature)));
    }
    let key = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, key, &random).ok()?;
    let message = message_for("ES256");
    let signature = key.sign(&random, message.as_bytes()).ok()?;
    Some(format!("{message}.{}", URL_SAFE_NO_PAD.encode(signature)))
}
