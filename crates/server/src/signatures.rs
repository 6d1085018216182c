//! Checks JWTs' signatures with `ring`, which TLS needs anyway. `jsonwebtoken`'s own choices would
//! each bring a second cryptography library.

use jsonwebtoken::crypto::{CryptoProvider, JwtVerifier, KeyUtils};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::signature::{Error, Verifier};
use jsonwebtoken::{Algorithm, DecodingKey, DecodingKeyKind};
use ring::hmac;
use ring::signature::{self, RsaParameters, RsaPublicKeyComponents, UnparsedPublicKey, VerificationAlgorithm};

static RING: CryptoProvider = CryptoProvider {
    signer_factory: |_, _| Err(ErrorKind::InvalidAlgorithm.into()),
    verifier_factory: |algorithm, key| Ok(Box::new(Check(*algorithm, key.clone()))),
    key_utils: KeyUtils::new_unimplemented(),
};

/// Call it before any token is read.
pub fn install() {
    let _ = RING.install_default();
}

struct Check(Algorithm, DecodingKey);

impl JwtVerifier for Check {
    fn algorithm(&self) -> Algorithm {
        self.0
    }
}

impl Verifier<Vec<u8>> for Check {
    fn verify(&self, message: &[u8], given: &Vec<u8>) -> Result<(), Error> {
        let Self(algorithm, key) = self;
        let bytes = key.try_get_as_bytes().unwrap_or_default();
        let shared = |digest| hmac::verify(&hmac::Key::new(digest, bytes), message, given).is_ok();
        let public = |kind: &'static dyn VerificationAlgorithm| {
            UnparsedPublicKey::new(kind, bytes).verify(message, given).is_ok()
        };
        let rsa = |kind: &'static RsaParameters| match key.kind() {
            DecodingKeyKind::RsaModulusExponent { n, e } => {
                RsaPublicKeyComponents { n: unpadded(n), e: unpadded(e) }.verify(kind, message, given).is_ok()
            }
            DecodingKeyKind::SecretOrDer(_) => public(kind),
        };
        let is_valid = match algorithm {
            _ if key.family() != algorithm.family() => false,
            Algorithm::HS256 => shared(hmac::HMAC_SHA256),
            Algorithm::HS384 => shared(hmac::HMAC_SHA384),
            Algorithm::HS512 => shared(hmac::HMAC_SHA512),
            Algorithm::RS256 => rsa(&signature::RSA_PKCS1_2048_8192_SHA256),
            Algorithm::RS384 => rsa(&signature::RSA_PKCS1_2048_8192_SHA384),
            Algorithm::RS512 => rsa(&signature::RSA_PKCS1_2048_8192_SHA512),
            Algorithm::PS256 => rsa(&signature::RSA_PSS_2048_8192_SHA256),
            Algorithm::PS384 => rsa(&signature::RSA_PSS_2048_8192_SHA384),
            Algorithm::PS512 => rsa(&signature::RSA_PSS_2048_8192_SHA512),
            Algorithm::ES256 => public(&signature::ECDSA_P256_SHA256_FIXED),
            Algorithm::ES384 => public(&signature::ECDSA_P384_SHA384_FIXED),
            Algorithm::EdDSA => public(&signature::ED25519),
            _ => false,
        };
        if is_valid { Ok(()) } else { Err(Error::new()) }
    }
}

/// Some providers put a zero byte before a modulus, which `ring` would refuse.
fn unpadded(number: &[u8]) -> &[u8] {
    &number[number.iter().take_while(|&&byte| byte == 0).count()..]
}
