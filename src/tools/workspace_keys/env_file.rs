//! What is secret in another program's `.env`.

use super::{Mask, values};
use crate::config::dotenv;

/// Line by line, so that one in another syntax spoils no other.
pub fn masks(text: &str) -> Vec<Mask> {
    let in_line = |line: &str| {
        let (name, value) = dotenv::parse(line).ok()?.into_iter().next()?;
        Some(values::masks(line, &name, &value))
    };
    text.split(['\n', '\r'])
        .map(|line| line.trim_start_matches(['#', ' ', '\t']).trim_end())
        .filter_map(in_line)
        .flatten()
        .collect()
}

#[cfg(test)]
mod tests {
    use super::super::Masks;

    fn shown(env_file: &str, text: &str) -> String {
        let mut text = text.to_owned();
        Masks::of(super::super::private_keys(env_file).chain(super::masks(env_file)).collect()).apply(&mut text);
        text.replace(super::super::PLACEHOLDER, "*")
    }

    #[test]
    fn secrets_are_hidden_as_people_write_them() {
        let body = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7";
        let pem = format!("use nix\nK=\"-----BEGIN PRIVATE KEY-----\n{body}\n-----END PRIVATE KEY-----\"");
        for (line, expected) in [
            ("HF_TOKEN=hf_aBcDeFgHiJkLmNoPqRsTuVwXyZ", "HF_TOKEN=*"),
            ("AWS_SECRET_ACCESS_KEY=/Jalr1UtnFEMI/K7MDENG/bPxRfiCYabcdefghij", "AWS_SECRET_ACCESS_KEY=*"),
            ("export app_key='base64:q83vEjRWeJq83vEjRWeJ' # ours", "export app_key='*' # ours"),
            ("# DB_PASS=Tr0ub,4dor", "# DB_PASS=*"),
            ("DB=postgres://me:p@ss@db/x", "DB=postgres://me:*@db/x"),
            ("STORE=AccountName=a;AccountKey=q83vEjRW==;Suffix=b", "STORE=AccountName=a;AccountKey=*;Suffix=b"),
            ("OPENAI_API_KEY_PROD=8f14e45fceea167a5a36dedd4bea2543", "OPENAI_API_KEY_PROD=*"),
            ("SECRET_KEY=ab3/def6hij9klm2nop5qrs8tuv1wxy", "SECRET_KEY=*"),
            ("R_PASSWORD=$ecretPass", "R_PASSWORD=*"),
            ("A=1\rDB_PASS=hunter22\rB=2", "A=1\rDB_PASS=*\rB=2"),
            (&pem, &pem.replace(body, "*")),
        ] {
            assert_eq!(shown(line, line), expected);
        }
        let file = "export SMTP_PASS=hunter2x # ours\nURL='postgres://me:hunter3@db'";
        assert_eq!(shown(file, "SMTP_PASS=hunter2x at postgres://me:hunter3@db"), "SMTP_PASS=* at postgres://me:*@db");
    }

    #[test]
    fn a_part_is_hidden_beside_a_cut_alone() {
        let (header, token) = ("eyJhbGciOiJIUzI1NiJ9.eyJ", "8f14e45fceea167a5a36dedd");
        let file =
            format!("A_TOKEN={header}{token}\nDB=pg://me:hünter22@db\nWEBHOOK=https://hooks.test/services/{token}");
        for (text, expected) in [
            (format!("x={header}8f14…"), "x=*…"),
            (format!("…J9.eyJ{} y", token), "…J9.eyJ* y"),
            (format!("cut\n{} y", &token[4..]), "cut\n* y"),
            (format!("at https://hooks.test/services/{}\n", &token[..20]), "at https://hooks.test/services/*\n"),
            ("at pg://me:hünte\n[cut]".to_owned(), "at pg://me:*\n[cut]"),
            (format!("'{header}8f14'..."), "'*'..."),
        ] {
            assert_eq!(shown(&file, &text), expected);
        }
        let others =
            format!("{header}zdWIi\nhttps://hooks.test/services\npg://me:hünted@db\npg://me:hünt\nMY_A_TOKEN=eyJh\n");
        assert_eq!(shown(&file, &others), others);
    }

    #[test]
    fn data_is_left_alone() {
        let data = "TOKENIZER=NousResearch/Llama-2-7b-hf\nKEYCLOAK_HOST=authentication.dev1.example.com\n\
                    S3_KEY=datasets/2024/measurements.csv\nSSH_PRIVATE_KEY=keys/id_ed25519\nSORT_KEY=created_at_2024\n\
                    OPENAI_API_KEY=your_openai_api_key_here\nPASSWORD=${OTHER}\nPWD=/home/me\nREQUIRE_PASSWORD=false\n\
                    LOW_PASS=0.25\nCACHE_KEY=experiment_2024_classification_v2\n# No PRIVATE KEY----- here\n\
                    COMMIT=8f14e45fceea167a5a36dedd4bea25438f14e45f";
        assert_eq!(shown(data, data), data);
        let elsewhere = "912345678,0.123456789 postgres my_project_2024 MAIL_PASSWORD=testing PASSWORD=test_password()";
        assert_eq!(
            shown("DB_PASSWORD=12345678\nPGPASSWORD=postgres\nPASSWORD=test\nA_PASS=my_project_2024", elsewhere),
            elsewhere
        );
    }
}
