//! Who can call, and under which profile.

use std::collections::BTreeMap;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::file::{Client, Document, File, PolicyEntry, to_json};
use super::policy::Compiler;
use super::{Caller, Datasource, Result, Sources, is_plain_name};
use crate::bind::input::{LONGEST_LIST, scalar};
use crate::policy::{TablePattern, Variables};

const LOCAL: &str = "default";
const SHORTEST_TOKEN: usize = 16;

fn digest(variable: &str, token: &str) -> Result<[u8; 32]> {
    let token = token.trim();
    if token.len() < SHORTEST_TOKEN {
        return Err(format!(
            "{variable} must be at least {SHORTEST_TOKEN} characters long; `openssl rand -hex 32` makes one"
        ));
    }
    Ok(Sha256::digest(token).into())
}

pub(super) fn all(
    file: &File,
    document: &Document<'_>,
    sources: &Sources,
    datasources: &[Datasource],
    warnings: &mut Vec<String>,
) -> Result<Vec<Caller>> {
    let (flags, environment) = (&sources.flags, &sources.environment);
    if let (Some(_), Some((name, _))) = (&file.policy, file.profiles.first_key_value()) {
        return Err(
            document.error(name.span(), "[profiles] is ambiguous beside [policy]; move the policy into a profile")
        );
    }
    if !flags.allow.is_empty() && (file.policy.is_some() || !file.profiles.is_empty() || datasources.len() > 1) {
        return Err(
            "--allow is ambiguous beside a configured policy or several datasources; put the pattern in the file"
                .to_owned(),
        );
    }
    if flags.sql && !file.clients.is_empty() {
        return Err(
            "--sql is ambiguous beside [clients]; set sql = true in the profiles that should have it".to_owned()
        );
    }
    let compiler = Compiler { document, datasources, hash_key: environment.get("DATAGATE_HASH_KEY") };
    let mut profiles = BTreeMap::new();
    for (name, profile) in &file.profiles {
        profiles.insert(Some(name.get_ref().as_str()), compiler.policy(&profile.policy)?);
    }
    profiles.insert(None, compiler.policy(file.policy.as_ref().unwrap_or(&PolicyEntry::default()))?);
    for (rules, datasource) in profiles.values_mut().flat_map(|rules| rules.iter_mut().zip(datasources)) {
        rules.sql |= flags.sql;
        for pattern in &flags.allow {
            let wrong = |error| format!("--allow {pattern}: {error}");
            match datasource.engine.family() {
                Some(_) => rules.allow.push(TablePattern::try_from(pattern.clone()).map_err(wrong)?),
                None => rules.allow_keys.push(pattern.clone().try_into().map_err(wrong)?),
            }
        }
    }
    if !cfg!(feature = "sql") && profiles.values().flatten().any(|rules| rules.sql || rules.explain) {
        return Err("this build has no SQL front end, so sql and explain cannot be turned on".to_owned());
    }
    let profiles: BTreeMap<_, Vec<_>> =
        profiles.into_iter().map(|(name, rules)| (name, rules.into_iter().map(Arc::new).collect())).collect();

    let chosen = flags
        .profile
        .as_deref()
        .or(environment.get("DATAGATE_PROFILE"))
        .or(file.profile.as_ref().map(|name| name.get_ref().as_str()));
    if chosen.is_none() && !file.profiles.is_empty() && file.clients.is_empty() {
        warnings.push(
            "no profile is chosen, so nothing is exposed: pass --profile, or set DATAGATE_PROFILE or `profile`"
                .to_owned(),
        );
    }
    let without_profile = file.clients.iter().filter(|(_, client)| client.profile.is_none());
    warnings.extend(without_profile.filter_map(|(name, _)| {
        Some(format!("the client {} names no profile, so it gets `{}`", name.get_ref().escape_debug(), chosen?))
    }));
    let mut rules_of = |profile: Option<&str>| {
        profiles.get(&profile).cloned().unwrap_or_else(|| {
            warnings
                .push(format!("the profile `{}` is not defined, so it exposes nothing", profile.unwrap_or_default()));
            datasources.iter().map(|_| Arc::default()).collect()
        })
    };
    let rate_limit = environment.positive("RATE_LIMIT_REQUESTS")?.map(|most| most as usize);
    let token = environment.get("DATAGATE_API_TOKEN").map(|token| digest("DATAGATE_API_TOKEN", token)).transpose()?;
    let mut callers = vec![Caller {
        name: LOCAL.to_owned(),
        token,
        variables: flags.variables.clone(),
        rules: rules_of(chosen),
        rate_limit,
    }];
    for (name, client) in &file.clients {
        document.at(name, |name| {
            (is_plain_name(name) && name != LOCAL)
                .then_some(())
                .ok_or("a client's name is up to 48 letters, digits, `_` and `-`, and not `default`")
        })?;
        let token = document.at(&client.token_env, |variable| {
            let is_name = variable.len() <= 64
                && !variable.contains(|character: char| character.is_lowercase() || character == '-');
            let unset = if is_name {
                format!("the variable {variable} is not set")
            } else {
                "token_env takes the name of a variable that is set".to_owned()
            };
            let token = digest(variable, environment.get(variable).ok_or(unset)?)?;
            if callers.iter().any(|caller| caller.token == Some(token)) {
                Err("another caller has the same token".to_owned())
            } else {
                Ok(token)
            }
        })?;
        callers.push(Caller {
            name: name.get_ref().clone(),
            token: Some(token),
            variables: variables(client, document)?,
            rules: rules_of(client.profile.as_deref().or(chosen)),
            rate_limit: client.rate_limit_requests.map(|most| most.get() as usize).or(rate_limit),
        });
    }
    Ok(callers)
}

fn variables(client: &Client, document: &Document<'_>) -> Result<Variables> {
    let values = |value: &toml::Value| {
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let texts: Option<Vec<_>> = items.iter().map(|item| scalar(to_json(item)).ok()).collect();
        texts
            .filter(|texts| texts.len() <= LONGEST_LIST)
            .ok_or("expected a text, a number, or a list of up to 1,000 of them")
    };
    client.vars.iter().map(|(name, value)| Ok((name.clone(), document.at(value, values)?))).collect()
}
