//! What is read from a paper, and what `rhea paper check` says of it.

use crate::support::*;

#[test]
fn memory_has_true_places_and_every_field() {
    let main = r"\documentclass{article}
\usepackage[preprint]{neurips_2025}
\newcommand{\ours}{Gr\'{e}be}\newcommand{\mysection}[1]{\section{#1}}
\begin{document}
\begin{abstract}
\input{abstract}
\end{abstract}
% \section{Commented}
\input parts/intro
\mysection{Results on \emph{{all}} sets}
\verb|\section{No}| \iffalse \ifx a b \fi \section{Off} \fi
\begin{itemize}
\item a table
\end{itemize}
\section*{Later}\label{later}
\end{document}
\section{After the end}";
    let intro = "\\section[Short]{Introduction}\nWe use large language models (LLMs). Can they count? Our contributions are:\n\\begin{itemize}\\item \\ours, a method.\n\\item A set.\\end{itemize}\n\\input{parts/deep}\n";
    let bib = "@string{j = {Mind}}\n@ARTICLE(t, Author = \"Turing, Alan and {The Team} and others\", booktitle={No}, title = {On {A}I}, journal = j, year = 1950)";
    let files = json!({"/main.tex": main, "/abstract.tex": "\\ours{} counts 5\\%. % no", "/parts/intro.tex": intro, "/parts/deep.tex": "\n\\subsection{Deep}\nTODO", "/r.bib": bib});
    let rhea = setup().paper("serve").start();
    rhea.api("project/index", json!({"project_id": "p", "files": files}));
    let memory = rhea.get("/api/memory/p").json;
    let outline: Vec<String> = memory["structure_map"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| {
            it.as_object().unwrap().values().map(|it| it.to_string().replace('"', "")).collect::<Vec<_>>().join("|")
        })
        .collect();
    assert_eq!(
        outline,
        [
            "Introduction|1|draft|parts/intro.tex|1|5",
            "Deep|2|draft|parts/deep.tex|2|3",
            "Results on all sets|1|outline|main.tex|10|14",
            "Later|1|empty|main.tex|15|16"
        ]
    );
    assert_eq!(memory["paper_summary"], "Grébe counts 5%.");
    assert_eq!(
        memory["venue"],
        json!({"name": "NeurIPS", "doc_class": "article", "page_limit": 9, "anonymous": false})
    );
    assert_eq!(
        (&memory["research_questions"], &memory["contributions"]),
        (&json!(["Can they count?"]), &json!(["Grébe, a method.", "A set."]))
    );
    assert_eq!(memory["style_profile"]["terminology"], json!({"LLM": "large language models"}));
    assert_eq!(
        memory["citations"],
        json!([{"key": "t", "title": "On AI", "authors": ["Alan Turing", "The Team"], "year": "1950", "venue": "Mind"}])
    );
}

#[test]
fn each_fault_has_its_place_however_the_files_were_saved() {
    let main = r"\documentclass{article}\graphicspath{{figs/}}\newcommand{\fig}[1]{Figure~\ref{fig:#1}}
\begin{document}
\input{gone}\input{loop}\input{latin}
\fig{a} \cref{late,nowhere} \citep[see][]{one, broken,none}
\begin{figure}\includegraphics{here}\label{fig:a}\end{figure}
\begin{figure}\includegraphics[width=1cm]{lost}\label{fig:b}\end{figure}
\label{fig:a}\url{http://a/%20}\bibliography{refs}
\end{document}";
    let bib = "@book{broken, title = {Open,\n year = 1}\n% @book{off, % a=1}\n@book{one, title={A}}\n@book{One, title={B}}\n@book{two, % year=1,\n}";
    let saved: [fn(&str) -> Vec<u8>; 4] = [
        |it| it.into(),
        |it| format!("\u{feff}{}", it.replace('\n', "\r\n")).into(),
        |it| it.replace('\n', "\r").into(),
        utf16,
    ];
    for save in saved {
        let it =
            setup().file("p/paper.tex", save(main)).file("p/refs.bib", save(bib)).file("p/figs/here.png", [0x89, 0]);
        let ran = it
            .file("p/loop.tex", "\\input{loop}")
            .file("p/latin.tex", b"\nCaf\xe9\\label{late}")
            .pipe("paper check p --offline", "");
        ran.exits(1);
        let expected = "p/latin.tex:2: warning: this is not UTF-8, so some letters are unknown; save the file as UTF-8
p/loop.tex:1: error: `loop.tex` is input in a circle
p/paper.tex:3: error: the input `gone` is missing
p/paper.tex:4: error: no bibliography entry has the key `none`
p/paper.tex:4: error: no label `nowhere` is defined
p/paper.tex:6: error: the figure `lost` is missing
p/paper.tex:6: warning: nothing refers to `fig:b`
p/paper.tex:7: error: the label `fig:a` is also at paper.tex:5
p/refs.bib:1: error: the entry `broken` is broken: a comma or the closing `}` is missing after `title`
p/refs.bib:1: warning: BibTeX has no comments, so it drops what follows the `%` in this entry
p/refs.bib:5: error: the key `one` is also at refs.bib:4
p/refs.bib:6: warning: BibTeX has no comments, so it drops what follows the `%` in this entry
p/refs.bib:6: warning: `two` is never cited
";
        assert_eq!(ran.out, expected);
    }
}

#[test]
fn what_tex_accepts_is_no_error() {
    let preamble = r"\documentclass{article}\usepackage{mine}\newcommand{\fref}[1]{\ref{fig:#1}}\newcites{app}{More}
\let\oldlabel\label \let\oldcite\cite \renewcommand{\cite}[1]{[\oldcite{#1}]}\newcommand{\see}{\citep}\newtcbtheorem{a}{A}{}{th}";
    let body = r"\begin{enumerate}[label=(a)]\end{enumerate}\begin{enumerate}[label=(a)]\end{enumerate}
\begin{lstlisting}[caption=x,label=lst:a]
\ref{no}
\end{lstlisting}
\oldlabel{fig:a}\fref{a}\ref{lst:a}\ref{th:x}\foreach\i in {1}{\label{s\i}}\ref{s1}\ifarxiv\label{b}\else\label{b}\fi
\IfFileExists{ack.tex}{\input{ack}}{}\input{off}\includegraphics{a}\cite{K}\see{j}\volcite{3}[1]{j}
\begin{code}[label=lst:b]\cite{no}\end{code}\ref{lst:b}\begin{pythoncode}\ref{no}\end{pythoncode}
\begin{table}\caption{T}\tablabel{r}\end{table}\begin{code}
[0, 1)
\end{code}\label{after} [1]\ref{after}\tabref{r}
\if0
\ref{dead}
\fi
\bibliography{refs}";
    let it = setup()
        .file("main.tex", format!("{preamble}\\begin{{document}}{body}"))
        .file("off.tex", "\\endinput\n\\ref{no}")
        .file(
            "mine.sty",
            r"\graphicspath{{f/}}\lstnewenvironment{code}[1][]{}{}\newminted{python}{}\def\tabref#1{\ref{tab:#1}}
\newcommand{\tablabel}[1]{\label{tab:#1}}\providecommand{\fref}[1]{\ref{#1}}\DeclareOption{d}{\graphicspath{{d/}}}",
        )
        .file("f/a.png", [0]);
    let it = it.file("refs.bib", r"@book{k, file={C:\x\}, year=1} @book{j,}");
    assert_eq!(it.pipe("paper check --offline", "").out, "");
    std::fs::rename(it.home.join("refs.bib"), it.home.join("old.bib")).unwrap();
    it.pipe("paper check --offline", "").exits(1);
}

#[test]
fn a_near_miss_is_doubtful_and_another_spelling_is_not() {
    let cases = [
        (
            "Statins decrease the risk of dementia in older adults",
            "Statins increase the risk of dementia in older adults",
            "A Roe",
            "A Roe",
            1,
        ),
        ("Llama 3: Open Foundation Chat Models", "Llama 2: Open Foundation Chat Models", "A Roe", "A Roe", 1),
        ("T", "T", "Ming Wang", "Ming Yang", 1),
        ("T", "T", "Zelda Smith", "John Smith", 1),
        ("T", "T", "张伟", "伟 章", 1),
        (
            r"MgB$_{\mathrm{2}}$ \& Ly{\ensuremath{\alpha}}, $\beta$-VAE",
            "MgB<sub>2</sub> and Lyα, β-VAE",
            "Kaiming He et al.",
            "K. He",
            0,
        ),
        ("Modelling it", "Modeling It", "Guy L. Steele Jr.", "Guy Steele", 0),
    ];
    for (title, recorded, author, listed, code) in cases {
        let it = setup()
            .file("main.tex", r"\cite{a}")
            .file("r.bib", format!("@article{{a, title={{{title}}}, author={{{author}}}, doi={{10.1000/a}}}}"));
        it.site.serves(&[(
            "/crossref",
            data(200, json!({"message": {"title": [recorded], "author": [{"name": listed}]}})),
        )]);
        has(it.pipe("paper check", "").exits(code), &format!("{} of 1", 1 - code));
    }
}

#[test]
fn macros_that_multiply_are_cut_off() {
    let ran = setup()
        .file("main.tex", r"\def\a{\b\b\b\b\b\b\b\b}\def\b{\a\a}\section{\a}\a")
        .pipe("paper check --offline", "");
    has(&ran.out, "over 64 MiB");
}

#[test]
fn citations_are_compared_with_records_and_an_outage_is_no_verdict() {
    let entries = [
        (
            "right",
            r#"title={Counting Sheep}, author={M{\"u}ller, J. and others}, year=2020, doi={https://doi.org/10.1000/A\_1}"#,
            "",
        ),
        ("title", "title={Counting Goats}, doi={10.1000/a_1}", "doubtful: its record has the title"),
        ("letter", "title={Mounting sheep}, doi={10.1000/a_1}", "doubtful: its record has the title"),
        ("author", "title={Counting sheep}, author={Ann Other}, doi={10.1000/a_1}", "doubtful: Ann Other is not among"),
        ("year", "title={Counting sheep}, year=2015, doi={10.1000/a_1}", "doubtful: its record has the year 2020"),
        ("subtitle", "title={Counting sheep: a proof}, doi={10.1000/a_1}", "doubtful: its record has the title"),
        ("added", "title={深度学习综述: 续}, year=2018", ""),
        ("script", "title={深度学习综述}, author={王伟}, year=2018", ""),
        (
            "wrongid",
            "title={深度学习综述}, doi={10.1000/none}",
            "doubtful: its identifier 10.1000/none is not registered",
        ),
        ("invented", "title={Неизвестная статья}", "doubtful: no library has its title"),
    ];
    let bib: String = entries.iter().map(|(key, fields, _)| format!("@article{{{key}, {fields}}}\n")).collect();
    let it = setup().file("main.tex", r"\nocite{*}\bibliography{r}").file("r.bib", bib);
    let work = json!({"title": ["Counting sheep"], "subtitle": ["a survey"], "author": [{"given": "Jo", "family": "Mueller"}], "issued": {"date-parts": [[2020]]}});
    let found = json!({"title": "深度学习综述", "publication_year": 2018, "authorships": [{"author": {"display_name": "Wei Wang"}}]});
    it.site.serves(&[
        ("/crossref/works/10.1000%2Fa_1", response(301, "location: /crossref/works/10.1000/main\r\n", "")),
        ("/crossref/works/10.1000/main", data(200, json!({"message": work}))),
        ("/openalex", data(200, json!({"results": [found]}))),
        ("/semantic_scholar", data(200, json!({"data": []}))),
        ("/arxiv", response(200, "", "<feed/>")),
    ]);
    let ran = it.pipe("paper check", "");
    has(ran.exits(1), "7 error(s), 1 warning(s), 2 of 10 citation(s) verified");
    entries
        .iter()
        .filter(|it| !it.2.is_empty())
        .for_each(|(key, _, said)| has(&ran.out, &format!("`{key}` is {said}")));

    it.site.answers(|_| response(503, "", ""));
    has(it.pipe("paper check", "").exits(0), "0 error(s), 10 warning(s), 0 of 10");
}

#[test]
fn a_macro_that_calls_itself_does_not_end_the_reading() {
    let looping = r"\def\each#1{\ifx#1.\else\ifx#1,\each\else\each\each\fi\fi} \each a,b. \ref{lost}";
    let ran = setup().file("main.tex", looping).pipe("paper check --offline", "");
    has(ran.exits(1), "1 error(s)");
    has(&ran.out, "`lost`");
}

#[test]
fn only_biber_takes_a_percent_sign_before_an_entry_for_a_comment() {
    let bib = "%@book{read, title={A}}\n% @book{off,\n%  title={B},\n% }\n";
    for (preamble, errors) in [("", "1 error(s)"), (r"\usepackage{biblatex}", "2 error(s)")] {
        let it = setup().file("main.tex", format!(r"{preamble}\cite{{read,off}}\bibliography{{r}}")).file("r.bib", bib);
        has(it.pipe("paper check --offline", "").exits(1), errors);
    }
}
