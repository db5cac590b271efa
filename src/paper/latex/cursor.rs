//! Reading commands and their arguments.

/// An argument that is longer has lost its closing brace.
const MAX_GROUP_BYTES: usize = 1 << 16;
const MAX_OPTION_BYTES: usize = 1 << 11;

#[derive(Clone)]
pub struct Cursor<'a> {
    pub text: &'a str,
    pub at: usize,
    /// Bytes that were looked at for arguments, which unclosed braces can make many.
    pub effort: usize,
    /// BibTeX counts a brace whatever stands before it.
    pub has_escaped_braces: bool,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0, effort: 0, has_escaped_braces: true }
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    /// Where the next command starts, and its name.
    pub fn next_command(&mut self) -> Option<(usize, &'a str)> {
        let start = self.at + memchr::memchr(b'\\', self.rest().as_bytes())?;
        self.at = start + 1;
        Some((start, self.name()))
    }

    /// Just after a backslash.
    pub fn name(&mut self) -> &'a str {
        let rest = self.rest();
        let letters = rest.bytes().take_while(|byte| byte.is_ascii_alphabetic() || *byte == b'@').count();
        let length = if letters > 0 { letters } else { rest.ceil_char_boundary(1) };
        self.at += length;
        &rest[..length]
    }

    /// Steps over `mark` if only space comes before it.
    pub fn eat(&mut self, mark: char) -> bool {
        let rest = self.rest().trim_start();
        self.effort += self.rest().len() - rest.len();
        if rest.starts_with(mark) {
            self.at = self.text.len() - rest.len() + mark.len_utf8();
        }
        rest.starts_with(mark)
    }

    /// What is in the braces that come next.
    pub fn group(&mut self) -> Option<&'a str> {
        self.between('{', b'}', MAX_GROUP_BYTES)
    }

    pub fn option(&mut self) -> Option<&'a str> {
        self.between('[', b']', MAX_OPTION_BYTES)
    }

    /// The group after any star and options.
    pub fn argument(&mut self) -> Option<&'a str> {
        self.eat('*');
        while self.option().is_some() {}
        self.group()
    }

    /// A group, a command or a letter: what a macro takes for one argument.
    pub fn token(&mut self) -> &'a str {
        self.group().unwrap_or_else(|| {
            self.at = self.text.len() - self.rest().trim_start().len();
            let start = self.at;
            if self.eat('\\') {
                self.name();
            } else {
                self.at += self.rest().ceil_char_boundary(1);
            }
            &self.text[start..self.at]
        })
    }

    pub fn between(&mut self, opening: char, closing: u8, most: usize) -> Option<&'a str> {
        let before = self.at;
        if !self.eat(opening) {
            return None;
        }
        let rest = self.rest();
        let (mut bytes, mut depth) = (rest.bytes().take(most).enumerate(), 0usize);
        while let Some((at, byte)) = bytes.next() {
            self.effort += 1;
            match byte {
                _ if byte == closing && depth == 0 => {
                    self.at += at + 1;
                    return Some(&rest[..at]);
                }
                b'\\' if self.has_escaped_braces || rest[at + 1..].starts_with('"') => drop(bytes.next()),
                b'{' => depth += 1,
                b'}' if depth == 0 => break,
                b'}' => depth -= 1,
                _ => {}
            }
        }
        self.at = before;
        None
    }
}
